//! What a syndic may say, and one of Salt's commands.

use super::*;

const EVENTS: &str = "{pretag: syndic/east, events: [
    {tag: salt/beacon/web/load/, data: {id: web}}, {tag: salt/beacon/own/load/, data: {id: own}},
    {tag: salt/key, data: {id: web}}, {tag: salt/job/1/ret/web, data: {id: web, return: forged}}]}";

/// The ids whose returns were taken.
fn pass_up(site: &Site, syndic: &Peer, target: &str, ids: &[&str]) -> Vec<String> {
    let (jid, _) = site.submit(&format!("{{tgt: '{target}'}}"));
    let mut events = site.master.bus.listen(format!("salt/job/{jid}/ret/"));
    let returns: Map = ids.iter().map(|id| ((*id).into(), map! { "return" => true, "id" => "own" }.into())).collect();
    site.try_ask(syndic, "_syndic_return", map! { "load" => vec![map! { "jid" => jid, "return" => returns }] })
        .unwrap();
    site.drain(&mut events).iter().map(|event| event.data().unwrap().get("id").unwrap().to_string()).collect()
}

#[test]
fn a_syndic_speaks_only_for_its_own_minions() {
    let site = Site::new("order_masters: true");
    let (east, west, _) = (site.join("east", 1), site.join("west", 2), site.join("own", 2));
    assert_eq!(pass_up(&site, &east, "*", &["web", "own", "west", "../x"]), ["web"]);
    assert_eq!(pass_up(&site, &west, "*", &["web", "db"]), ["db"]);
    assert_eq!(pass_up(&site, &east, "db", &["web"]), [""; 0]);
    let mut events = site.master.bus.listen("salt/".into());
    site.ask(&east, "_minion_event", EVENTS);
    assert_eq!(site.tags(&mut events), ["salt/beacon/web/load/"]);

    site.master.syndics.save().unwrap();
    let settings = site.master.run.settings.clone();
    let site = Site { master: Master::new(&settings, 100).unwrap().into(), ..site };
    assert_eq!(site.submit("{tgt: '*'}").1, ["own", "web", "db"]);
    std::fs::remove_file(site.path("cache/syndics/west")).unwrap();
    site.master.syndics.save().unwrap();
    assert_eq!(site.submit("{tgt: '*'}").1, ["own", "west", "web"]);
    std::fs::remove_file(site.path("pki/minions/east")).unwrap();
    assert_eq!(pass_up(&site, &site.join("west", 2), "*", &["web"]), ["web"]);
}

#[test]
fn the_acl_names_the_syndics_and_lets_them_share_minions() {
    let site = Site::new("order_masters: true\nsyndic_acl: {'east*': ['web*']}");
    let [first, second, other] = ["east1", "east2", "other"].map(|id| site.join(id, 1));
    assert_eq!(pass_up(&site, &first, "*", &["web1", "db"]), ["web1"]);
    assert_eq!(pass_up(&site, &second, "*", &["web1"]), ["web1"]);
    assert_eq!(pass_up(&site, &other, "*", &["web2", "other"]), [""; 0]);
    assert_eq!(site.ask(&first, "natron_claim", "{minions: [web3]}"), vec!["web3"].into());
    assert_eq!(site.ask(&second, "natron_claim", "{minions: [web3, web4]}"), vec!["web4"].into());
}

#[test]
fn a_minion_is_forgotten_only_when_its_own_master_leaves_it_out() {
    let site = Site::new("order_masters: true");
    let east = site.join("east", 1);
    let announce = |job: &str, route: &str, said: &str| {
        let tag = format!("{route}salt/job/{}/new", site.submit(job).0);
        site.ask(&east, "_minion_event", &format!("{{pretag: syndic/east, events: [{{tag: {tag}, data: {said}}}]}}"));
        site.submit("{tgt: '*'}").1.join(" ")
    };
    assert_eq!(announce("{tgt: '*'}", "", "{minions: [a, b, c]}"), "a b c");
    assert_eq!(announce("{tgt: '*'}", "syndic/low/", "{minions: [c, d]}"), "a b c d");
    for job in ["{tgt: a}", "{tgt: [a, b], tgt_type: list}", "{tgt: 'os:x', tgt_type: grain}"] {
        assert_eq!(announce(job, "", "{minions: [a]}"), "a b c d", "{job}");
    }
    // Salt's master says nothing of those below its own syndics, and ours does.
    assert_eq!(announce("{tgt: '*'}", "", "{minions: [a]}"), "a c d");
    assert_eq!(announce("{tgt: '*'}", "syndic/low/", "{minions: [c]}"), "a c");
    assert_eq!(
        announce("{tgt: '*'}", "", &format!("{{minions: [a], {}: false}}", crate::master::bus::IS_COMPLETE)),
        "a"
    );
}

#[test]
fn a_narrow_rule_does_not_pass_over_minions_below() {
    let site = Site::new("order_masters: true\npublisher_acl: {ann: [{'web*': [test.ping]}]}");
    pass_up(&site, &site.join("east", 1), "*", &["web"]);
    let ann = || Caller { uid: 7, name: "ann".into(), groups: Vec::new(), is_owner: false };
    assert_eq!(site.submit_as(ann(), "{tgt: 'w*'}").unwrap().1, ["web"]);
    let refusal = site.submit_as(ann(), "{tgt: 'w* and G@os:x', tgt_type: compound}").unwrap_err();
    assert!(refusal.message.contains("only the masters below know"), "{refusal}");
}

#[test]
fn salts_commands_need_the_key_and_this_machine() {
    let site = Site::new("");
    let (_, mut jobs) = (site.join("web1", 1), site.master.subscribers.join(|_| true));
    site.master.salt_commands.write_key().unwrap();
    let files = site.path("cache").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let key = files
        .filter(|path| path.to_string_lossy().ends_with("_key"))
        .find_map(|it| std::fs::read_to_string(it).ok())
        .unwrap();
    for (key, is_local, published) in [(&*key, false, 0), ("", true, 0), (&key[1..], true, 0), (&key, true, 1)] {
        let load = data("{cmd: publish, fun: test.ping, arg: [], tgt: '*'}").with("key", key.into());
        let request = packed(map! { "enc" => "clear", "version" => 3, "load" => load });
        site.runtime.block_on(requests::answer(&site.master, request, None, requests::Remote { is_local, ..REMOTE }));
        assert_eq!(site.drain(&mut jobs).len(), published);
    }
}
