//! `natron roster check` and `natron roster list`.

use serde_json::json;

use crate::support::{Key, Output, Salt, Sandbox, Sshd};

fn roster(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.natron(&["roster"]).args(args).run()
}

#[test]
fn the_example_roster_is_sound() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/roster.example.yml");
    let sandbox = Sandbox::new();
    roster(&sandbox, &["check", "--roster-file", example])
        .success()
        .stdout_is("5 hosts: 0 errors, 0 mistakes, 0 notes\n");
    roster(&sandbox, &["list", "--roster-file", example]).success().stdout_is(
        "\
web1    root@192.0.2.11:22
web2    deploy@web2.example.com:2222  sudo: root
db1     root@[2001:db8::21]:22
db2     root@198.51.100.22:22         jumps: admin@bastion.example.com:22
legacy  ops@203.0.113.5:22            sudo: root
",
    );
}

#[test]
fn check_reports_every_problem_in_order() {
    let sandbox = Sandbox::new();
    sandbox.write("home/r", "a:\n  hots: x\n  port: 0\nb:\n  rack: 7\n  ssh_options: [ProxyJmup=x]\n");
    roster(&sandbox, &["check", "--roster-file", "r"]).exits(1).stdout_is(
        "\
mistake: r:2: `hots` is not a roster key
  hint: did you mean `host`?
error: r:3: `port` must be a number from 1 to 65535
note: r:5: `rack` is not a roster key, and is ignored
mistake: r:6: b: ssh_options: ProxyJmup is not an ssh option that natron knows
  hint: did you mean `ProxyJump`?
2 hosts: 1 error, 2 mistakes, 1 note
",
    );
    sandbox.write("home/r", "a:\n  rack: 7\n");
    roster(&sandbox, &["check", "--roster-file", "r"]).success();
}

#[test]
fn list_applies_the_ssh_configuration_hides_secrets_and_contacts_nothing() {
    let server = Sshd::start();
    let secrets = ["host: alias", "-user", "passwd: hunter2", "priv_passwd: hunter2", "sudo_passwd: hunter2"];
    let sandbox = server.sandbox(&secrets);
    sandbox
        .write("home/.ssh/config", "Host alias\n HostName 127.0.0.1\n User deploy\n ProxyCommand tunnel -p hunter2\n");
    let output = roster(&sandbox, &["list", "-G", "os:Debian", "--no-host-keys", "--out=json"]).success();
    let expected = json!({
        "host": "127.0.0.1", "port": server.port(), "user": "deploy", "undecided": true, "keys": [server.key.path],
        "proxy_command": "tunnel ********", "passwd": "********", "priv_passwd": "********", "sudo_passwd": "********",
        "host_key_check": "off",
    });
    assert_eq!(output.json()["web1"], expected);
    roster(&sandbox, &["list", "-l", "debug"]).success().lacks("hunter2");
    roster(&sandbox, &["check"]).lacks("hunter2");
    roster(&sandbox, &["list", "db*"]).exits(2);
    assert!(!server.log().contains("Connection from"), "{}", server.log());
}

#[test]
fn a_hosts_own_user_in_the_ssh_configuration_beats_the_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.ssh/more", "Host c\n");
    sandbox
        .write("home/.ssh/config", "Include more\nHost a b !x\n Port 2\nHost a\n User own\nHost *.example\n Port 3\n");
    let listing = roster(&sandbox, &["list", "--roster", "sshconfig", "--user", "flag"]);
    listing.success().stdout_is("c  flag@c:22\na  own@a:2\nb  flag@b:2\n");
}

#[test]
fn known_hosts_give_only_names_that_are_spelled_out_and_trusted() {
    let sandbox = Sandbox::new();
    let key = Key::generate(sandbox.path("key"), &[]).public();
    sandbox.trust(&format!("# comment\n\n|1|AAAA|AAAA {key}\n@revoked old {key}\n@cert-authority ca {key}\n* {key}\n"));
    roster(&sandbox, &["check", "--roster", "sshknownhosts"]).exits(1).stdout_has("hashed names");
    sandbox.trust(&format!("a,192.0.2.1 {key}\n[b]:2222 {key}\na {key}\n"));
    let listing = roster(&sandbox, &["list", "--roster", "sshknownhosts"]);
    listing.success().stdout_is("a          root@a:22\n192.0.2.1  root@192.0.2.1:22\nb:2222     root@b:2222\n");
}

/// Prints seeded compound targets, each with the ids that Salt's own matchers choose.
const ASK_SALT: &str = r#"
import json, random, sys, salt.config, salt.loader, salt.utils.yaml
opts = salt.config.minion_config(None)
opts.update(cachedir=".", extension_modules=".", nodegroups={"g": "web* and G@r:2", "ids": "db1 web2"})
hosts = salt.utils.yaml.safe_load(open(sys.argv[1]))
matchers = {id: salt.loader.matchers(dict(opts, id=id, grains=host["grains"])) for id, host in hosts.items()}
words = """web* *1 db? E@.*[2-9] L@web1,db1 G@r:2 G@os:deb* G@roles:web G@app:port:80 G@app:*:80 G@app:p* P@os:(al|ub)
           P@r:[13] S@10.0.0.0/24 S@10.0.1.1 N@g N@ids""".split()
random.seed(2)
def target(depth):
    if not depth:
        return random.choice(words)
    form = random.choice(["{} and {}", "{} or {}", "( {} or {} )", "not ( {} )", "{} and not ( {} )"])
    return form.format(target(depth - 1), target(random.randrange(depth)))
def chosen(text):
    return [id for id, host in hosts.items()
            if matchers[id]["compound_match.match"](text, dict(opts, id=id, grains=host["grains"]))]
print(json.dumps([[text, chosen(text)] for text in words + [target(3) for _ in range(40)]]))
"#;

#[test]
fn compound_targets_choose_what_salts_matchers_choose() {
    let sandbox = Sandbox::new();
    sandbox.master("nodegroups: {g: 'web* and G@r:2', ids: db1 web2}");
    sandbox.roster(
        "db1: {grains: {r: 2, os: Ubuntu, roles: [], app: {}, ipv4: [10.0.1.1]}}
web1: {grains: {r: 2, os: Debian, roles: [web, cache], app: {port: 80}, ipv4: [10.0.0.1]}}
web2: {grains: {r: 3, os: Alpine, roles: web, app: {inner: {port: 80}}, ipv4: [10.0.0.2, 10.0.1.1]}}",
    );
    let salt = Salt::reference().program("python", &sandbox).args(["-c", ASK_SALT]).arg(sandbox.path("config/roster"));
    let cases: Vec<(String, Vec<String>)> = serde_json::from_value(salt.run().success().json()).unwrap();
    assert!(cases.iter().filter(|(_, ids)| (1..3).contains(&ids.len())).count() > 30, "{cases:?}");
    for (target, expected) in cases {
        let listing = roster(&sandbox, &["list", "-C", &target]).exits(if expected.is_empty() { 2 } else { 0 });
        let ids: Vec<_> = listing.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(ids, expected, "{target}");
    }
}
