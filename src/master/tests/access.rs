//! Which keys are let in, which minions a job means, and who may publish it.

use super::*;
use crate::transport::publish;

#[test]
fn a_key_goes_through_salts_states() {
    let site = Site::new("");
    let mut events = site.master.bus.listen("salt/auth".into());
    let store = &site.master.keys.minions.store;
    assert_eq!(
        [site.offer("web1", 1), site.offer("web1", 1), site.offer("web1", 2)],
        ["Pending", "Pending", "Rejected"]
    );
    store.move_key("web1", State::Pending, State::Accepted).unwrap();
    assert_eq!([site.offer("web1", 2), site.offer("web1", 1)], ["Rejected", "Accepted"]);
    assert_eq!(
        [State::Accepted, State::Denied].map(|state| store.read(state, "web1").unwrap().unwrap()),
        [KEYS[1].public(), KEYS[2].public()]
    );
    store.move_key("web1", State::Accepted, State::Rejected).unwrap();
    assert_eq!(site.offer("web1", 1), "Rejected");
    let acts = site
        .drain(&mut events)
        .iter()
        .map(|event| event.data().unwrap().get("act").unwrap().to_string())
        .collect::<Vec<_>>();
    assert_eq!(acts, ["pend", "pend", "denied", "denied", "accept", "reject"]);
}

#[test]
fn rules_accept_and_reject_keys() {
    let site = Site::new("autosign_file: /sign\nautoreject_file: /reject\nautosign_grains_dir: /grains");
    site.write("sign", "\u{feff}# all of them\r\n web* \r\n\r\ndb[0-9]+\r\n");
    site.write("reject", "web-old\n");
    site.write("grains/uuid", "1234\n");
    site.write("pki/minions_autosign/once", "");
    let verdicts = ["web1", "db12", "db12x", "web-old", "once", "#"].map(|id| site.offer(id, 1));
    assert_eq!(verdicts, ["Accepted", "Accepted", "Pending", "Rejected", "Accepted", "Pending"]);
    assert!(!site.path("pki/minions_autosign/once").exists());
    let by_grain = |grains| matches!(site.offer_with(&credentials("vm", 1), data(grains)), Answer::Accepted(_));
    assert_eq!(["{uuid: 1}", "{../sign: web*}", "{uuid: 1234}"].map(by_grain), [false, false, true]);

    // A list of rejections that cannot be trusted lets nobody in.
    pki::write_key(&site.path("reject"), "", 0o666).unwrap();
    assert_eq!(site.offer("web2", 1), "Pending");
}

#[test]
fn max_minions_counts_those_that_are_connected() {
    let site = Site::new("max_minions: 1\nauto_accept: true");
    let connection = site.master.limits.slot(Ipv4Addr::LOCALHOST.into());
    assert_eq!(["a", "b", "a"].map(|id| site.offer(id, 1)), ["Accepted", "Full", "Accepted"]);
    drop(connection);
    assert_eq!(site.offer("b", 1), "Accepted");
}

const GROUPS: &str =
    "nodegroups: {webs: 'web*', pair: [web1, db1], odd: ['.+[13]'], both: 'N@webs and not N@pair', none: []}";

fn fleet(settings: &str) -> (Site, Peer) {
    let site = Site::new(&format!("{GROUPS}\n{settings}"));
    site.write("pillar/top.sls", "base: {'db*': [db]}");
    site.write("pillar/db.sls", "role: db");
    let peers = [("db1", "Debian"), ("web1", "Debian"), ("web2", "Alpine")].map(|(id, os)| {
        let peer = site.join(id, 1);
        site.ask(&peer, "_pillar", &format!("{{grains: {{os: {os}, ipv4: [10.0.0.{}]}}}}", id.len()));
        peer
    });
    (site, peers.into_iter().next().unwrap())
}

#[test]
fn the_master_expects_the_minions_that_will_match() {
    let (site, reader) = fleet("");
    for (job, expected) in [
        ("tgt: 'web*'", "web1 web2"),
        ("tgt: '.*1', tgt_type: pcre", "db1 web1"),
        ("tgt: 'web2,gone', tgt_type: list", "web2"),
        ("tgt: 'os|Deb*', tgt_type: grain, delimiter: '|'", "db1 web1"),
        ("tgt: 'role:d.', tgt_type: pillar_pcre", "db1"),
        ("tgt: 10.0.0.3/32, tgt_type: ipcidr", "db1"),
        ("tgt: both, tgt_type: nodegroup", "web2"),
        ("tgt: 'N@odd and G@os:Debian and not N@none and not I@role:db', tgt_type: compound", "web1"),
    ] {
        assert_eq!(site.submit(&format!("{{{job}}}")).1.join(" "), expected, "{job}");
        // What is published needs no nodegroups, and means the same.
        let published = site.published(&reader, &format!("{{{job}}}")).unwrap().load;
        let target = crate::master::targeting::parse(&published, &Default::default()).unwrap();
        let selection =
            crate::master::targeting::select(&target, &site.master.survey_keys().unwrap(), &site.master.sources.data);
        assert_eq!(selection.unwrap().expected.join(" "), expected, "{published:?}");
    }
    site.join("unseen", 1);
    assert_eq!(site.submit("{tgt: 'os:Alpine', tgt_type: grain}").1, ["unseen", "web2"]);
    assert_eq!(site.submit("{tgt: nobody}"), (String::new(), Vec::new()));
}

const ACL: &str = r"
publisher_acl:
  ann: [test\..*]
  'b?b':
    - 'web*': [cmd.run: {args: ['uptime$'], kwargs: {runas: 'nobody$'}}, pkg.*]
    - 'nobody*': ['.*']
  ops%:
    - 'G@os:Debian': state.apply
  eve: ['.*']
publisher_acl_blacklist: {users: [eve], modules: [system.*]}";

#[test]
fn the_acl_is_checked_before_anything_is_published() {
    let (site, reader) = fleet(ACL);
    let mut jobs = site.master.subscribers.join(|_| true);
    let nobody = "{runas: nobody, __kwarg__: true}";
    for (user, job, is_allowed) in [
        ("ann", "tgt: '*'".to_owned(), true),
        ("ann", "tgt: '*', fun: cmd.run".into(), false),
        ("ann", "tgt: '*', fun: [test.ping, cmd.run], arg: [[], []]".into(), false),
        ("ann", "tgt: '*', module_executors: [sudo]".into(), false),
        ("ann", "tgt: '*', user: root".into(), false),
        ("ann", "tgt: 'role:db', tgt_type: pillar".into(), true),
        ("ann", "tgt: '*', fun: [], arg: []".into(), false),
        ("ann", "tgt: '*', fun: test.echo, arg: [{!!binary aw==: v}]".into(), false),
        ("bob", "tgt: 'web* and not I@role:db', tgt_type: compound, fun: pkg.upgrade".into(), false),
        ("annie", "tgt: '*'".into(), false),
        ("bob", "tgt: 'web*', fun: pkg.upgrade".into(), true),
        ("bob", "tgt: '*', fun: pkg.upgrade".into(), false),
        ("bob", "tgt: web1, fun: file.remove".into(), false),
        ("bob", format!("tgt: web1, fun: cmd.run, arg: [uptime, {nobody}]"), true),
        ("bob", format!("tgt: web1, fun: cmd.run, arg: ['uptime; id', {nobody}]"), false),
        ("bob", format!("tgt: web1, fun: cmd.run, arg: [uptime, {nobody}, runas=root]"), false),
        ("bob", "tgt: web1, fun: cmd.run, arg: [uptime]".into(), false),
        ("cat", "tgt: '*1', fun: state.apply".into(), true),
        ("cat", "tgt: 'web*', fun: state.apply".into(), false),
        ("eve", "tgt: '*'".into(), false),
        ("root", "tgt: '*', fun: cmd.run".into(), true),
        ("root", "tgt: '*', fun: system.reboot".into(), false),
    ] {
        let caller = Caller {
            uid: 0,
            name: user.into(),
            groups: Vec::from_iter((user == "cat").then(|| "ops".into())),
            is_owner: user == "root",
        };
        let outcome = site.submit_as(caller, &format!("{{{job}}}"));
        assert_eq!((outcome.is_ok(), site.drain(&mut jobs).len()), (is_allowed, is_allowed.into()), "{user}: {job}");
    }
    // A limited job names its minions, so that one whose grains have changed does not run it.
    let bob = Caller { uid: 0, name: "bob".into(), groups: Vec::new(), is_owner: false };
    site.submit_as(bob, "{tgt: 'os:Alpine', tgt_type: grain, fun: pkg.upgrade}").unwrap();
    let job = reader.open(&site.drain(&mut jobs)[0].body).unwrap().load;
    assert_eq!(format!("{} {} {}", job["tgt"], job["tgt_type"], job["user"]), "['web2'] list bob");
}

#[test]
fn only_an_owner_may_act_for_an_external_user() {
    let (site, _) = fleet(ACL);
    let submit = |is_owner, job: &str| {
        let (name, eauth, rules) = ("zoe".into(), "file".into(), vec!["test.ping".into()]);
        let external = Some(crate::master::order::ExternalUser { name, eauth, groups: Vec::new(), rules });
        let caller = Caller { uid: 0, name: "bob".into(), groups: Vec::new(), is_owner };
        let order = Order { external, sudo_user: Some("ann".into()), ..order(data(job)) };
        site.master.submit(caller, &order).map(|(user, ..)| user)
    };
    assert_eq!(submit(true, "{tgt: '*', fun: test.ping, arg: []}").unwrap(), "zoe");
    assert!(submit(false, "{tgt: '*', fun: test.ping, arg: []}").is_err());
    assert!(submit(true, "{tgt: '*', fun: pkg.upgrade, arg: []}").is_err());
    assert!(submit(true, "{tgt: '*', fun: test.ping, arg: [], module_executors: [x]}").is_err());
}

#[test]
fn a_preview_tells_no_more_than_the_job_would() {
    let (site, _) = fleet(ACL);
    let preview = |user: &str, job: &str| {
        let caller = Caller { uid: 0, name: user.into(), groups: Vec::new(), is_owner: false };
        let outcome =
            site.master.submit(caller, &Order { purpose: crate::master::order::Purpose::Preview, ..order(data(job)) });
        outcome.map(|(_, selection, _)| selection.expected.join(" ")).map_err(|error| error.message.clone())
    };
    assert_eq!(preview("ann", "{tgt: '*1'}").unwrap(), "db1 web1");
    assert_eq!(preview("bob", "{tgt: 'w*', fun: pkg.upgrade, arg: []}").unwrap(), "web1 web2");
    assert!(preview("bob", "{tgt: '*'}").is_err() && preview("eve", "{tgt: '*'}").is_err());
    let guess = |role| preview("bob", &format!("{{tgt: 'role:{role}', tgt_type: pillar, fun: pkg.upgrade, arg: []}}"));
    assert_eq!(guess("db").unwrap_err(), guess("other").unwrap_err());
}

#[test]
fn a_mistake_in_the_acl_names_its_line() {
    for (rule, cause) in
        [("['*']", "regular expression"), ("[{a: [{b: {argz: []}}]}]", "argz"), ("[{'G@': [x]}]", "nothing follows")]
    {
        let error = Site::try_new(&format!("publisher_acl:\n  ann: {rule}")).err().unwrap().to_string();
        assert!(error.contains("master:7") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_mine_keeps_to_its_rules() {
    let (site, db1) = fleet("mine_get: {'db.*': [ip, key]}");
    let web1 = site.join("web1", 1);
    let only_for =
        |target| format!("{{__saltmine_acl__: 1, __data__: k, allow_tgt: '{target}', allow_tgt_type: grain}}");
    site.ask(&web1, "_mine", &format!("{{data: {{ip: 1, other: 2, key: {}}}}}", only_for("os:Alpine")));
    site.ask(&db1, "_mine", &format!("{{data: {{key: {}}}}}", only_for("os:Debian")));
    assert_eq!(
        site.ask(&db1, "_mine_get", "{tgt: '*', fun: 'ip,other,key'}"),
        data("{key: {db1: k}, ip: {web1: 1}}").into()
    );
    assert_eq!(site.ask(&web1, "_mine_get", "{tgt: '*', fun: ip}"), Map::new().into());
    site.ask(&web1, "_mine_delete", "{fun: ip}");
    assert_eq!(site.ask(&db1, "_mine_get", "{tgt: '*', fun: ip}"), Map::new().into());
}

#[test]
fn a_return_for_a_job_of_elsewhere_is_kept_under_its_sender() {
    let site = Site::new("");
    let (web1, mut events) = (site.join("web1", 1), site.master.bus.listen("salt/job/".into()));
    ["req", "20200101000000000000"]
        .iter()
        .for_each(|jid| drop(site.ask(&web1, "_return", &format!("{{jid: '{jid}', return: 1, fun: a.b}}"))));
    let jobs = crate::master::lock(&site.master.jobs.cache).jobs().unwrap();
    let expected: Vec<_> = jobs.iter().rev().map(|job| format!("salt/job/{}/ret/web1", job.jid)).collect();
    assert_eq!((site.tags(&mut events), jobs.len()), (expected, 2));
}

#[test]
fn returns_that_nobody_asked_for_cannot_fill_the_disk() {
    let site = Site::new("");
    let mut events = site.master.bus.listen("salt/job/".into());
    let mut send = |id, jid, megabytes: usize| {
        let load = map! { "jid" => jid, "return" => "x".repeat(megabytes << 20) };
        assert!(site.master.take_return(id, None, load).unwrap());
        (site.tags(&mut events).len(), crate::master::lock(&site.master.jobs.cache).jobs().unwrap().len())
    };
    assert_eq!([send("web1", "nocache", 0), send("web1", "nocache", 0)], [(1, 0), (1, 0)]);
    assert_eq!([send("web1", "req", 33), send("web1", "req", 33), send("web1", "7", 33)], [(1, 1); 3]);
    assert_eq!(send("web2", "req", 0), (1, 2));
}

#[test]
fn one_failed_function_of_several_fails_the_job() {
    let status = |text| publish::status_of(&data(text).into());
    assert_eq!(status("{retcode: {a.b: 0}, success: {a.b: true, no.such: false}}"), 1);
    assert_eq!(status("{retcode: [0, 0], success: [true, false]}"), 1);
    assert_eq!(status("{retcode: [0, 3], success: [true, true]}"), 3);
    assert_eq!(status("{retcode: [0, 0], success: [true, true]}"), 0);
}
