//! What runs write to the log.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{LOG, events};
use crate::support::{Cmd, Output, Ports, Sandbox, Sshd, user_name, wait_until};

fn logged(sandbox: &Sandbox, args: &[&str]) -> Cmd {
    sandbox.ssh(&["--audit-log", LOG]).args(args)
}

fn verify(sandbox: &Sandbox) -> Output {
    sandbox.natron(&["audit", "verify", LOG]).run()
}

#[track_caller]
fn visit(sandbox: &Sandbox, id: &str, purpose: &str) -> Value {
    events(sandbox, "host").into_iter().rfind(|it| it["host"] == id && it["purpose"] == purpose).unwrap()
}

#[test]
fn a_run_is_recorded_from_intent_to_end() {
    let (server, closed) = (Sshd::start(), Ports::reserve(1));
    let sandbox = server.sandbox(&[]);
    sandbox.roster(server.entry("web1", &[]) + &server.entry("down", &[&format!("port: {}", closed.first())]));
    // The host is this machine, so the job can tell what the log held when it ran.
    let command = format!("grep -c intent {}; echo $A https://me:s3cr3t@h/", sandbox.text_path(&format!("home/{LOG}")));
    let run = logged(&sandbox, &["*", "cmd.run", &command, "env={A: s3cr3t}", "--out=json"]).env("SUDO_USER", "ann");
    assert_eq!(run.run().exits(20).json()["web1"], "1\n********** https://me:**********@h/");

    let intent = &events(&sandbox, "intent")[0];
    assert_eq!([&intent["who"]["user"], &intent["who"]["sudo_user"]], [&json!(user_name()), &json!("ann")]);
    assert_eq!([&intent["function"], &intent["hosts"]], [&json!("cmd.run"), &json!(["web1", "down"])]);
    assert_eq!(intent["args"], json!([command.replace("me:s3cr3t", "********")]));
    assert_eq!(intent["kwargs"], json!({"env": {"A": "********"}}));
    let (web, down) = (visit(&sandbox, "web1", "job"), visit(&sandbox, "down", "job"));
    assert_eq!(
        [&web["outcome"], &web["user"], &web["port"]],
        [&json!("ok"), &json!(user_name()), &json!(server.port())]
    );
    sandbox.program("ssh-keygen").args(["-lf", ".ssh/known_hosts"]).run().stdout_has(web["host_key"].as_str().unwrap());
    let digests = format!("sha256sum {}/*/thin-*", server.thin_dir().display());
    let assert_is_cached = |digest: &Value| {
        sandbox.program("sh").args(["-c", &digests]).run().stdout_has(&format!("{}  ", digest.as_str().unwrap()));
    };
    assert_is_cached(&web["thin"]);
    assert_eq!([&down["outcome"], &down["host_key"]], [&json!("unreachable"), &Value::Null]);
    assert_eq!(events(&sandbox, "end")[0]["status"], 20);

    logged(&sandbox, &["web1", "-r", "PASSWORD=s3cr3t true"]).run().success();
    assert_eq!(events(&sandbox, "intent")[1]["args"], json!(["PASSWORD=******** true"]));
    assert_eq!(visit(&sandbox, "web1", "job")["thin"], Value::Null);
    logged(&sandbox, &["web1", "state.single", "test.succeed_with_changes", "x", "concurrent=True"]).run().success();
    let with_states = visit(&sandbox, "web1", "job");
    assert_eq!(with_states["states"]["changed"], 1);
    // States need the whole thin, and the command had the small one.
    assert_ne!(with_states["thin"], web["thin"]);
    assert_is_cached(&with_states["thin"]);

    let path = sandbox.path(&format!("home/{LOG}"));
    assert!(!fs::read_to_string(&path).unwrap().contains("s3cr3t"));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    verify(&sandbox).success().stdout_has("Runs: 3").stdout_has(events(&sandbox, "end")[2]["hash"].as_str().unwrap());
}

#[test]
fn hosts_that_are_only_asked_for_grains_or_the_mine_are_recorded() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.roster(server.entry("web1", &[]) + &server.entry("db1", &[]));
    logged(&sandbox, &["-C", "web1 or G@kernel:Plan9", "mine.get", "db1", "test.ping"]).run().success();
    assert_eq!(events(&sandbox, "intent")[0]["undecided"], json!(["db1"]));
    let (asked, mined) = (visit(&sandbox, "db1", "job"), visit(&sandbox, "db1", "mine"));
    assert_eq!([&asked["outcome"], &mined["outcome"]], ["not_matched", "ok"]);
    assert!([&asked, &mined].iter().all(|it| it["thin"].is_string() && it["host_key"].is_string()));
    assert_eq!(events(&sandbox, "mine")[0]["host"], "db1");
    assert_eq!(events(&sandbox, "login").len(), server.logins());
}

#[test]
fn nothing_runs_unless_the_intent_is_written() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.write("home/notes", "not a log");
    symlink("elsewhere", sandbox.path("home/link")).unwrap();
    let cases = [
        ("missing/log", "No such file"),
        ("link", "symbolic link"),
        ("/dev/null", "not a regular file"),
        ("notes", "not an audit record; nothing was run"),
    ];
    for (path, why) in cases {
        sandbox.ssh(&["web1", "test.ping", "--audit-log", path]).run().exits(1).stderr_has(why);
    }
    sandbox.ssh(&["web1", "test.ping", "--audit-log", ""]).run().exits(64);
    for flag in ["--report", "--out-file", "--log-file"] {
        logged(&sandbox, &["web1", "test.ping", flag, LOG]).run().exits(64).stderr_has("would overwrite the audit log");
    }
    assert!(sandbox.read("home/notes") == "not a log" && !sandbox.path("home/elsewhere").exists());
    assert_eq!(server.logins(), 0);
}

#[test]
fn a_log_that_fills_up_stops_the_run_and_fails_it() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.roster((1..=6).map(|i| server.entry(&format!("web{i}"), &[])).collect::<String>());
    // A limit on the size of files stands in for a full disk.
    let limited = sandbox.program("sh").args(["-c", r#"trap '' XFSZ; ulimit -f 4; exec "$@""#, "sh"]);
    let run = limited.args([env!("CARGO_BIN_EXE_natron"), "ssh", "--audit-log", LOG, "-b1", "web*", "-r", "true"]);
    run.run().exits(1).stdout_has("not contacted: cannot write the audit log").stderr_has("the log lacks");
    assert!((1..=3).contains(&server.logins()), "{}", server.log());
    verify(&sandbox).exits(1).stdout_has("cut short");

    logged(&sandbox, &["web1", "-r", "true"]).run().success();
    verify(&sandbox).success().stdout_has("as the next record confirms").stdout_has("has no end");
    // Even if every host succeeds.
    let removal = format!("rm {}", sandbox.text_path(&format!("home/{LOG}")));
    logged(&sandbox, &["web1", "-r", &removal]).run().exits(1).stderr_has("removed or replaced during the run");
}

#[test]
fn runs_share_a_log_and_a_killed_one_shows() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.roster((1..=3).map(|i| server.entry(&format!("web{i}"), &[])).collect::<String>());
    let flag = sandbox.text_path("started");
    let killed =
        logged(&sandbox, &["web2", "-r", &format!("touch {flag}; while [ -e {flag} ]; do sleep 1; done")]).spawn();
    wait_until("the command runs", || sandbox.path("started").exists());
    let runs: Vec<_> = (0..3).map(|_| logged(&sandbox, &["*", "-r", "true", "-b2"]).spawn()).collect();
    runs.into_iter().for_each(|run| drop(run.wait().success()));
    killed.signal(Signal::KILL);
    killed.wait();
    verify(&sandbox).success().stdout_has("Records: 26. Runs: 4.").stdout_has("with no outcome: web2\n");
}

#[test]
fn a_flag_or_saltfile_adds_to_the_configured_log() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    sandbox.master(&format!("audit_log: {}", sandbox.text_path(&format!("home/{LOG}"))));
    sandbox.write("home/Saltfile", "salt-ssh:\n  audit_log:\n");
    sandbox.ssh(&["web1", "-r", "true", "--audit-log", "mine.jsonl"]).run().success();
    logged(&sandbox, &["web1", "-r", "true"]).run().success();
    sandbox.ssh(&["--demo", "web1", "-r", "true"]).run().success();
    sandbox.natron(&["audit", "verify"]).run().success().stdout_has("Records: 12. Runs: 3.");
    sandbox.natron(&["audit", "verify", "mine.jsonl"]).run().success().stdout_has("Records: 4. Runs: 1.");
}
