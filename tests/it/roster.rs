//! Rosters, targets and settings, through `natron ssh` and a real sshd.

use crate::support::{Output, Sandbox, Sshd, user_name};

/// The ids that answered, sorted.
fn answered(output: &Output) -> Vec<String> {
    let mut ids: Vec<_> = output.json().as_object().unwrap().keys().cloned().collect();
    ids.sort();
    ids
}

fn ping(sandbox: &Sandbox, target: &[&str]) -> Output {
    sandbox.ssh(target).args(["test.ping", "--out=json", "--static"]).run()
}

/// https://github.com/saltstack/salt/issues/44310
#[test]
fn a_typed_flag_beats_the_saltfile() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["-user"]);
    sandbox.write("home/Saltfile", "salt-ssh:\n  ssh_user: no-such-user\n");
    ping(&sandbox, &["web1"]).exits(20).stdout_has("no-such-user");
    sandbox.ssh(&["--user", &user_name(), "web1", "cmd.run", "id -un"]).run().success().stdout_has(&user_name());
    // Salt loses the flag when its value is the built-in default.
    let listing = sandbox.natron(&["roster", "list", "--user", "root", "web1", "--out=json"]).run().success();
    assert_eq!(listing.json()["web1"]["user"], "root");
}

/// https://github.com/saltstack/salt/issues/22332
#[test]
fn a_broken_roster_is_named_and_no_host_is_contacted() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    for (addition, message) in [
        (
            "a: {host: [oops",
            "config/roster:8: did not find expected ',' or ']' while parsing a flow sequence from line 7",
        ),
        ("web1: 127.0.0.1", "config/roster:7: found conflicting ID 'web1', also on line 1"),
        ("a:\n  port: ssh", "config/roster:8: `port` must be a number"),
        ("{% if x %}", "config/roster:7: Jinja syntax error"),
    ] {
        sandbox.roster(server.entry("web1", &[]) + addition);
        ping(&sandbox, &["web1"]).exits(1).stdout_is("").stderr_has(message);
    }
    ping(&sandbox, &["--roster-file", "absent", "*"]).exits(1).stderr_has("cannot read absent");
    std::fs::remove_file(sandbox.path("config/roster")).unwrap();
    ping(&sandbox, &["*"]).exits(1).stderr_has("config/roster: there is no such roster file");
    assert!(!server.log().contains("Connection from"), "{}", server.log());
}

#[test]
fn no_match_and_unknown_ids_fail_before_any_login() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    ping(&sandbox, &["zz*"]).exits(2).stderr_has("No matching targets found in roster: zz*");
    ping(&sandbox, &["-L", "web1,wbe1"])
        .exits(2)
        .stderr_has("not in the roster: wbe1")
        .stderr_has("did you mean web1?");
    ping(&sandbox, &["-L", "zz,yy"]).exits(2).stderr_has("not in the roster: zz, yy");
    ping(&sandbox, &["-N", "web"]).exits(2).stderr_has("there is no nodegroup 'web'");
    ping(&sandbox, &["-C", "not G@os"]).exits(64);
    assert!(!server.log().contains("Connection from"), "{}", server.log());
}

/// https://github.com/saltstack/salt/issues/19649
#[test]
fn grain_targets_match_roster_grains_without_asking() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["grains: {r: 2}"]);
    sandbox.append("config/roster", server.entry("web2", &["grains: {r: 3}"]));
    assert_eq!(answered(&ping(&sandbox, &["-G", "r:2"]).success()), ["web1"]);
    assert_eq!(answered(&ping(&sandbox, &["-P", "r:[3-9]"]).success()), ["web2"]);
    assert_eq!(answered(&ping(&sandbox, &["-C", "web* and not G@r:2"]).success()), ["web2"]);
    assert_eq!(server.logins(), 3);
}

/// https://github.com/saltstack/salt/issues/19649
#[test]
fn grain_targets_fetch_grains_and_remember_who_did_not_match() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let marker = server.files.text_path("ran");
    sandbox.ssh(&["-G", "kernel:Plan9", "cmd.run", &format!("touch {marker}")]).run().exits(2);
    assert!(!server.files.path("ran").exists());
    assert_eq!(server.logins(), 1);
    ping(&sandbox, &["-G", "kernel:Plan9"]).exits(2);
    assert_eq!(server.logins(), 1, "the cache rules the host out");
    ping(&sandbox, &["--refresh", "-G", "kernel:Plan9"]).exits(2);
    assert_eq!(server.logins(), 2);

    assert_eq!(answered(&ping(&sandbox, &["-G", "kernel:linux"]).success()), ["web1"]);
    assert_eq!(answered(&ping(&sandbox, &["-C", "S@127.0.0.0/8 and not G@nothing:*"]).success()), ["web1"]);
    assert_eq!(server.logins(), 4, "asking and running share one login");
}

#[test]
fn leading_zeros_keep_their_meaning() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let key = sandbox.key("locked", &["-N", "012345"]);
    server.authorize(&key);
    let keys = [&format!("priv: {}", key.path.display()), "priv_passwd: 012345", "cmd_umask: 0077"];
    sandbox.roster(server.entry("007", &keys));
    assert_eq!(sandbox.ssh(&["007", "cmd.run", "umask", "--out=json"]).run().success().json()["007"], "0077");
}

#[test]
fn every_source_reaches_its_host() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let (port, user, key) = (server.port(), user_name(), server.key.path.display());
    sandbox.write("config/roster.d/filed", format!("host: 127.0.0.1\nport: {port}\n"));
    sandbox.write("home/hosts", format!("[web]\nlisted:{port} ansible_host=127.0.0.1\n[db]\nother\n"));
    sandbox.write("home/.ssh/config", format!("Host alias\n  HostName 127.0.0.1\n  Port {port}\n  User {user}\n"));
    let thin_dir = server.thin_dir();
    sandbox.master(&format!("roster_defaults: {{user: {user}, priv: {key}, thin_dir: {}}}", thin_dir.display()));
    for (target, id) in [
        (&["--roster", "dir", "*"][..], "filed"),
        (&["--roster", "ansible", "--roster-file", "hosts", "-N", "web"], "listed"),
        (&["--roster", "sshconfig", "*"], "alias"),
        (&["--roster", "sshknownhosts", "*"], &format!("127.0.0.1:{port}")),
        (&["alias"], "alias"),
    ] {
        assert_eq!(ping(&sandbox, target).success().json(), serde_json::json!({ id: true }));
    }
}

#[test]
fn update_roster_remembers_a_host_that_was_named_directly() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let (port, target) = (server.port().to_string(), format!("{}@127.0.0.1", user_name()));
    let flags = ["--update-roster", "--port", &port, "--priv", server.key.path.to_str().unwrap()];
    sandbox.ssh(&flags).args([&target, "-r", "true"]).run().success();
    assert_eq!(answered(&sandbox.ssh(&["*", "-r", "true", "--out=json", "-s"]).run().success()), ["127.0.0.1", "web1"]);
}

mod as_root {
    use crate::support::{Kind, Lab};

    #[test]
    fn a_password_keeps_its_leading_zero() {
        let lab = Lab::up(Kind::NoPython, 1);
        lab.sh(1, "echo ops:012345 | chpasswd");
        let sandbox = lab.sandbox(&["user: ops", "-priv", "passwd: 012345"]);
        sandbox.ssh(&["web1", "-r", "id -un"]).run().success().stdout_has("ops");
    }
}

#[test]
fn a_scanned_host_answers() {
    let server = Sshd::start();
    let (sandbox, port) = (server.sandbox(&[]), server.port().to_string());
    sandbox.master(&server.entry("roster_defaults", &["-host", "-port"]));
    let scan = |network| ping(&sandbox, &["--roster", "scan", "--scan-ports", &port, network]);
    assert_eq!(answered(&scan("127.0.0.0/30").success()), ["127.0.0.1"]);
    scan("127.0.0.4/30").exits(2).stderr_has("no port is open");
}

/// With a provider that needs no virtual machine.
#[test]
fn vagrants_machines_answer_unless_they_are_down() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    server.authorize(&sandbox.key("home/my key", &["-t", "ed25519"]));
    sandbox.master(&server.entry("roster_defaults", &["-host", "-port", "-user", "-priv", "sudo: false"]));
    let vagrantfile = format!(
        r#"class Lab < Vagrant.plugin("2", :provider)
          def initialize(machine) = @machine = machine
          def state = Vagrant::MachineState.new(:running, "running", "running")
          def ssh_info = @machine.name == :down ? nil : {{ host: "127.0.0.1", port: {}, username: "{}" }}
        end
        Class.new(Vagrant.plugin("2")) {{ name "lab"; provider(:lab, box_optional: true) {{ Lab }} }}
        ENV["VAGRANT_DEFAULT_PROVIDER"] = "lab"
        Vagrant.configure("2") do |config|
          config.ssh.private_key_path = "my key"
          ["down", "web"].each {{ |name| config.vm.define name }}
        end"#,
        server.port(),
        user_name()
    );
    ping(&sandbox, &["--roster", "vagrant", "*"]).exits(1).stderr_has("vagrant status failed");
    sandbox.write("home/Vagrantfile", vagrantfile);
    let output = ping(&sandbox, &["--roster", "vagrant", "*"]);
    assert_eq!(output.json()["web"], true);
    assert_ne!(output.status, 0);
    output.stdout_has("not yet ready for SSH").stderr_has("vagrant up down");
}
