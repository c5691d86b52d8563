//! Many hosts, and few files that may be open.

use crate::support::{Output, Sandbox, Sshd};

const HOSTS: usize = 30;

/// Each host has an address of its own, or natron would let only a few log in at a time.
fn fleet() -> (Sshd, Sandbox) {
    let address = |host| format!("127.0.0.{}", host + 1);
    let server = Sshd::builder().setting("MaxStartups 100");
    // sshd listens on at most 16 addresses.
    let server = (1..15).fold(server, |server, n| server.setting(&format!("ListenAddress {}:{{port}}", address(n))));
    let server = server.start();
    let sandbox = server.sandbox(&[]);
    sandbox.trust(&server.known_hosts().replace("127.0.0.1", "127.0.0.*"));
    let entry = |host| server.entry(&format!("web{host}"), &[&format!("host: {}", address(host % 15))]);
    sandbox.roster((0..HOSTS).map(entry).collect::<String>());
    (server, sandbox)
}

/// `prelude` is for the shell that starts natron.
#[track_caller]
fn run(sandbox: &Sandbox, prelude: &str, words: &[&str]) -> Output {
    let script = format!(r#"{prelude}; exec "$@" --out=jsonl"#);
    let natron = [env!("CARGO_BIN_EXE_natron"), "ssh", "-c", &sandbox.text_path("config")];
    sandbox.program("bash").args(["-ec", &script, "bash"]).args(natron).args(words).run().success()
}

#[test]
fn a_low_soft_limit_is_raised() {
    let (server, sandbox) = fleet();
    let arrived = server.files.text_path("arrived");
    // No host ends until all are in flight.
    let meet = format!("echo >>{arrived}; while [ $(wc -l <{arrived}) -lt {HOSTS} ]; do sleep 0.5; done");
    assert_eq!(run(&sandbox, "ulimit -Sn 24", &["*", "-r", &meet]).json_documents().len(), HOSTS);
}

#[test]
fn a_low_hard_limit_sets_the_pace() {
    let (_server, sandbox) = fleet();
    let inherited = "ulimit -n 128; for _ in $(seq 100); do exec {file}</dev/null; done";
    for (prelude, transport) in [("ulimit -n 24", "native"), (inherited, "native"), ("ulimit -n 80", "openssh")] {
        let output = run(&sandbox, prelude, &["*", "-r", "true", "-l", "info", "--ssh-transport", transport]);
        assert_eq!(output.stderr_has("hosts at once, since only").json_documents().len(), HOSTS);
    }
}

#[test]
fn logins_for_the_mine_keep_to_the_limit() {
    let (_server, sandbox) = fleet();
    let output = run(&sandbox, "ulimit -n 28", &["web0", "mine.get", "*", "test.ping", "require_all=True"]);
    assert_eq!(output.json()["return"].as_object().unwrap().len(), HOSTS);
}
