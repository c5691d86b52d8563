use super::Folder;
use crate::base::ErrorKind;
use crate::base::target::Kind;

fn fleet() -> Folder {
    Folder::with(&[
        ("master", "ssh_list_nodegroups: {pair: [007, web1], stale: 'web1,gone'}\nnodegroups: {two: 'G@r:2'}"),
        (
            "roster",
            "web1: {grains: {r: 2}}\nweb2: {grains: {r: 3}}\n007: {user: ops}\nwin: {winrm: true, grains: {r: 0}}",
        ),
    ])
}

#[test]
fn hosts_come_in_roster_order() {
    assert_eq!(fleet().ids("007,web2,web1", Kind::List), ["web1", "web2", "007"]);
    assert_eq!(fleet().ids("pair", Kind::Nodegroup), ["web1", "007"]);
    assert_eq!(fleet().ids(r"web\d", Kind::Pcre), ["web1", "web2"]);
    assert!(fleet().ids("zz*", Kind::Glob).is_empty());
}

#[test]
fn roster_grains_decide_without_the_host() {
    let selection = fleet().select("two", Kind::Nodegroup).unwrap();
    assert_eq!((selection.matched.len(), &*selection.matched[0].id), (1, "web1"));
    assert_eq!((selection.undecided.len(), &*selection.undecided[0].id), (1, "007"));
}

#[test]
fn an_unknown_id_is_an_error_even_where_it_is_excluded() {
    for (expression, kind, message) in [
        ("web1,wbe2", Kind::List, "not in the roster: wbe2\nhint: did you mean web2?"),
        ("web* and not L@zz,yy", Kind::Compound, "not in the roster: zz, yy"),
        ("stale", Kind::Nodegroup, "not in the roster: gone"),
    ] {
        let error = fleet().select(expression, kind).unwrap_err();
        assert_eq!((error.kind, &*error.to_string()), (ErrorKind::NoMatch, message));
    }
}

#[test]
fn a_host_that_cannot_be_served_carries_the_reason() {
    let hosts = fleet().select("*", Kind::Glob).unwrap().matched;
    let refusals: Vec<_> = hosts.iter().map(|host| host.refusal.as_ref().map(|refusal| refusal.kind)).collect();
    assert_eq!(refusals, [None, None, None, Some(ErrorKind::Unsupported)]);
}

#[test]
fn a_host_may_be_named_directly() {
    let folder = Folder::with(&[("master", "roster_defaults: {port: 2}")]);
    let host = folder.select("ops@127.0.0.1", Kind::Glob).unwrap().matched.remove(0);
    assert_eq!((&*host.id, host.login.user.as_deref(), host.login.port), ("127.0.0.1", Some("ops"), Some(2)));
    assert!(host.direct);
    assert!(folder.select("*", Kind::Glob).unwrap_err().message.ends_with("there is no such roster file"));

    let listed = fleet().select("deploy@007", Kind::Glob).unwrap().matched.remove(0);
    assert_eq!((listed.login.user.as_deref(), listed.direct), (Some("deploy"), false));
    // The resolver would take this for 0.0.0.7.
    assert!(fleet().ids("7", Kind::Glob).is_empty());
}

#[test]
fn five_thousand_hosts() {
    let entry = |n| format!("h{n}:\n  host: 10.0.{}.{}\n  grains: {{rack: {}}}\n", n / 250, n % 250, n % 10);
    let folder = Folder::with(&[("roster", &(0..5000).map(entry).collect::<String>())]);
    let even: Vec<_> = (0..5000).step_by(2).map(|n| format!("h{n}")).collect();
    assert_eq!(folder.ids(&format!("L@{} and P@rack:[01] and h*", even.join(",")), Kind::Compound).len(), 500);
}
