//! The `terraform`, `vagrant`, `scan` and `cache` rosters.

use std::net::TcpListener;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::base::json::parse;
use crate::master::minion_data::MinionData;

fn terraform(state: &serde_json::Value) -> Folder {
    let folder = Folder::with(&[("a.tfstate", &format!("\u{feff}{state:#}").replace('\n', "\r\n"))]);
    let path = folder.path("a.tfstate").display().to_string();
    folder.flag("roster", "terraform").flag("roster_file", path)
}

fn with_instances(instances: &serde_json::Value) -> Folder {
    let other = json!({"type": "aws_instance", "instances": [{"attributes": {"host": "x"}}]});
    terraform(&json!({"version": 4, "resources": [other, {"type": "salt_host", "instances": instances}]}))
}

/// `id=address:port`, or `id!` for a host that is refused.
fn summary(hosts: &[Host]) -> String {
    let line = |Host { id, login, refusal, .. }: &Host| match (refusal, login.port) {
        (Some(_), _) => format!("{id}!"),
        (None, Some(port)) => format!("{id}={}:{port}", login.host),
        (None, None) => format!("{id}={}", login.host),
    };
    hosts.iter().map(line).collect::<Vec<_>>().join(" ")
}

#[test]
fn terraform_gives_the_living_instances() {
    let hosts = with_instances(&json!([
        {"attributes": {"salt_id": "a", "host": "192.0.2.1", "port": 2222, "sudo": true, "cmd_umask": 0, "user": ""}},
        {"attributes": {"salt_id": "a", "host": "192.0.2.9"}, "deposed": "1f"},
        {"attributes": {"salt_id": "b", "host": null, "port": null}},
    ]))
    .hosts();
    assert_eq!(summary(&hosts), "a=192.0.2.1:2222 b!");
    assert_eq!((hosts[0].sudo, hosts[0].umask, &hosts[0].login.user), (true, None, &None));

    let attributes = json!({"salt_id": "old", "host": "192.0.2.1", "port": "22", "sudo": "false"});
    let resources = json!({"salt_host.old": {"type": "salt_host", "primary": {"attributes": attributes}}});
    let hosts = terraform(&json!({"modules": [{"resources": resources}]})).hosts();
    assert_eq!((summary(&hosts).as_str(), hosts[0].sudo), ("old=192.0.2.1:22", false));
}

#[test]
fn a_faulty_terraform_state_is_named() {
    let host = json!({"attributes": {"salt_id": "a", "host": "a"}});
    with_instances(&json!([host, host])).has_problem("Fatal a.tfstate: two resources have the salt_id 'a'");
    with_instances(&json!([{"attributes": {}}])).has_problem("Fatal a.tfstate: a salt_host has no salt_id");
    with_instances(&json!([])).has_problem("Mistake a.tfstate: no resource is a salt_host");
    terraform(&json!([])).has_problem("Fatal a.tfstate: this is not a Terraform state");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn vagrants_machines_are_found_among_other_lines(
        machines in prop::collection::vec(("[a-z]{1,8}", "/[a-z ]{0,8}[a-z]", "(==>.{0,20})?"), 0..4),
    ) {
        let block = |(name, key, noise): &(String, String, String)| {
            format!("{noise}\nHost {name}\n  User vagrant\n  IdentityFile \"{key}\"\n  IdentityFile /b\n")
        };
        let entries = vagrant::parse(&machines.iter().map(block).collect::<String>(), true);
        prop_assert_eq!(entries.len(), machines.len());
        for (entry, (name, key, _)) in entries.iter().zip(&machines) {
            let fields: Vec<_> = entry.fields.iter().map(|it| it.list().unwrap().concat().to_lowercase()).collect();
            prop_assert_eq!(&entry.id, name);
            prop_assert_eq!(fields, ["vagrant", "true", key, "identityfile=/b"]);
        }
    }
}

#[test]
fn a_scan_keeps_what_answers_and_what_is_named() {
    let listener = TcpListener::bind("127.0.9.2:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let folder = Folder::with(&[]).flag("roster", "scan").flag("ssh_scan_ports", format!("{port}, 1"));
    let found = |target, kind| summary(&folder.select(target, kind).unwrap().matched);
    assert_eq!(found("127.0.9.0/29", Kind::Glob), format!("127.0.9.2=127.0.9.2:{port}"));
    assert_eq!(found("127.0.9.8/29", Kind::Glob), "");
    assert_eq!(
        found("127.0.9.9,127.0.9.0/30,127.0.9.2", Kind::List),
        format!("127.0.9.2=127.0.9.2:{port} 127.0.9.9=127.0.9.9:{port}")
    );
    for (target, kind, message) in [
        ("127.0.0.0/8", Kind::Glob, "at most 65536 addresses"),
        ("127.0.9.2/24", Kind::Glob, "write 127.0.9.0/24 for the network"),
        ("not L@127.0.9.2", Kind::Compound, "needs an address or a network"),
        ("*", Kind::Glob, "needs an address or a network"),
        ("127.0.9.2,web", Kind::List, "not in the roster: web"),
    ] {
        let error = folder.select(target, kind).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

fn cached(order: &str) -> Folder {
    let master = format!("roster: cache\npki_dir: {{dir}}/pki\ncachedir: {{dir}}/cache\n{order}");
    let keys = ["a", "b", "c", "silent"].map(|id| format!("pki/minions/{id}"));
    let files: Vec<_> = keys.iter().map(|path| (path.as_str(), "")).chain([("master", master.as_str())]).collect();
    let folder = Folder::with(&files);
    let data = MinionData::open(&folder.settings()).unwrap();
    let map = |value: serde_json::Value| parse(&value.to_string()).unwrap().as_map().unwrap().clone();
    for (id, grains, pillar) in [
        (
            "a",
            json!({"ipv4": ["127.0.0.1", "192.168.0.1", "172.17.0.1"], "at": ["127.0.1.1", "localhost.localdomain", "a.test"]}),
            json!({"ssh": {"port": 2}}),
        ),
        (
            "b",
            json!({"ipv4": ["172.17.0.1", "8.8.8.8"], "ipv6": ["fe80::1", "fd00::2"], "at": "192.168.0.1"}),
            json!({}),
        ),
        ("c", json!({"ipv4": ["172.17.0.1"], "at": "-oProxyCommand=id"}), json!({"word": "**********"})),
        ("unaccepted", json!({"ipv4": ["10.0.0.1"]}), json!({})),
    ] {
        data.store(id, map(grains), map(pillar)).unwrap();
    }
    folder
}

#[test]
fn a_cached_minion_is_reached_at_an_address_of_its_own() {
    for (order, expected) in [
        ("", "a=192.168.0.1 b=fd00::2 c! silent!"),
        ("roster_order: {host: [public, 192.168.0.0/16, id]}", "a=192.168.0.1 b=8.8.8.8 c=c silent=silent"),
        ("roster_order: {host: [grain: [none, at]], port: [pillar: 'ssh:port']}", "a=a.test:2 b! c! silent!"),
        ("roster_order: {host: 0.0.0.0/0}", "a=192.168.0.1 b=8.8.8.8 c! silent!"),
        ("roster_order: {host: ipv4-local}", "a=127.0.0.1 b! c! silent!"),
        ("roster_order: {host: id, port: 3, passwd: [pillar: word]}", "a=a:3 b=b:3 c! silent=silent:3"),
    ] {
        assert_eq!(summary(&cached(order).hosts()), expected, "{order}");
    }
}

#[test]
fn a_faulty_roster_order_is_named() {
    cached("roster_order: {ssh_options: [grain: at]}").has_problem("Fatal master:4: `ssh_options` cannot come from");
    cached("roster_order: {host: ipv4-privat}").has_problem("Fatal master:4: `host` must be id, a network");
    cached("roster_order: {host: [grains: at]}").has_problem("Fatal master:4: `grains` is none of");
}
