//! Stopping, pacing and repeating a run, and what it exits with.

use std::net::TcpListener;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{Endless, record};
use crate::support::{Ports, Sandbox, Sshd};

/// Beside `web1`, a host that commands can tell by its PATH.
fn with_a_quick_host(server: &Sshd) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    let path = format!("set_path: {}:$PATH", server.files.text_path("quick"));
    sandbox.append("config/roster", server.entry("quick", &[&path]));
    sandbox
}

#[test]
fn ctrl_c_stops_the_remote_tree_and_prints_the_results_so_far() {
    let server = Sshd::start();
    let (sandbox, endless) = (with_a_quick_host(&server), Endless(&server));
    let command = format!("case $PATH in */quick:*) echo done; exit;; esac; {}", endless.command());
    let running = sandbox.ssh(&["*", "cmd.run", &command, "--out=jsonl"]).spawn();
    running.wait_for_stdout("done");
    endless.await_start();
    running.signal(Signal::INT);
    let output = running.wait().exits(130).stderr_has("the work on the host was stopped");
    assert_eq!(record(&output, "quick")["ok"], true);
    assert_eq!(record(&output, "web1")["error"], "interrupted");
    endless.await_end();
}

#[test]
fn ctrl_c_stops_a_raw_command() {
    let server = Sshd::start();
    let (sandbox, endless) = (server.sandbox(&[]), Endless(&server));
    let running = sandbox.ssh(&["web1", "-r", &endless.command(), "--static", "--out=json"]).spawn();
    endless.await_start();
    running.signal(Signal::TERM);
    running.wait().exits(143).stdout_has("interrupted; the work on the host was stopped");
    endless.await_end();
}

#[test]
fn ctrl_c_stops_what_a_raw_command_left_in_the_background() {
    let server = Sshd::start();
    let (sandbox, endless) = (server.sandbox(&[]), Endless(&server));
    let pids = server.files.text_path("pids");
    let command =
        format!("(while kill -0 $$; do sleep 0.1; done; sleep 600 & echo $! >{pids}.new; mv {pids}.new {pids}) &");
    let running = sandbox.ssh(&["web1", "-r", &command]).spawn();
    endless.await_start();
    running.signal(Signal::INT);
    running.wait().exits(130).stderr_has("the work on the host was stopped");
    endless.await_end();
}

// 27873
#[test]
fn a_deadline_stops_the_remote_tree_and_fails_the_host() {
    let server = Sshd::start();
    let (sandbox, endless) = (server.sandbox(&[]), Endless(&server));
    sandbox.ssh(&["web1", "test.ping"]).run().success();
    let output = sandbox.ssh(&["web1", "cmd.run", &endless.command(), "--deadline=5", "--out=jsonl"]).run().exits(20);
    assert_eq!(record(&output, "web1")["error"], "deadline");
    endless.await_end();
}

#[test]
fn a_killed_controller_stops_the_remote_tree() {
    let server = Sshd::start();
    let (sandbox, endless) = (server.sandbox(&[]), Endless(&server));
    let running = sandbox.ssh(&["web1", "cmd.run", &endless.command()]).spawn();
    endless.await_start();
    running.signal(Signal::KILL);
    endless.await_end();
}

/// A stopped controller is as silent as a cut network: the socket stays open.
#[test]
fn a_silent_controller_stops_the_remote_tree() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&["keepalive_interval: 1", "keepalive_count_max: 4"]);
    let endless = Endless(&server);
    let running = sandbox.ssh(&["web1", "cmd.run", &endless.command()]).spawn();
    endless.await_start();
    running.signal(Signal::STOP);
    endless.await_end();
    running.signal(Signal::CONT);
    running.wait().exits(20);
}

#[test]
fn a_killed_thin_is_a_failure() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let parent = server.files.text_path("parent");
    let command =
        format!("echo $PPID >{parent}.new; mv {parent}.new {parent}; while kill -0 $PPID; do sleep 0.1; done");
    let running = sandbox.ssh(&["web1", "cmd.run", &command, "--out=jsonl"]).spawn();
    crate::support::wait_until("the command has started", || server.files.path("parent").exists());
    let thin = server.files.read("parent").trim().parse().unwrap();
    kill_process(Pid::from_raw(thin).unwrap(), Signal::KILL).unwrap();
    let output = running.wait().exits(20).stderr_has("the job may have run in part");
    assert_eq!(record(&output, "web1")["ok"], false);
}

// 47087, 23102
#[test]
fn each_bad_host_gets_its_own_result_and_costs_no_other() {
    let (server, closed) = (Sshd::start(), Ports::reserve(1));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let stranger = Sshd::start();
    let sandbox = server.sandbox(&[]);
    let wrong_key = format!("priv: {}", sandbox.key("wrong", &[]).path.display());
    let silent_port = format!("port: {}", silent.local_addr().unwrap().port());
    let roster = [
        server.entry("down", &[&format!("port: {}", closed.first())]),
        server.entry("refuses", &[&wrong_key]),
        server.entry("silent", &[&silent_port, "timeout: 1"]),
        stranger.entry("stranger", &[]),
        server.entry("windows", &["winrm: true"]),
        server.entry("good", &[]),
    ];
    sandbox.roster(roster.concat());

    let output = sandbox.ssh(&["*", "test.ping", "--out=jsonl"]).run().exits(20).stderr_has("5 of 6 hosts failed:");
    let kinds =
        ["down", "refuses", "silent", "stranger", "windows", "good"].map(|id| record(&output, id)["error"].clone());
    assert_eq!(
        json!(kinds),
        json!(["unreachable", "login_refused", "handshake", "host_key_unknown", "unsupported", null])
    );

    let together = sandbox.ssh(&["-s", "--out=json", "-L", "good,refuses", "cmd.run", "echo ran"]).run().exits(20);
    assert_eq!(together.json()["good"], "ran");
    assert!(together.json()["refuses"].as_str().unwrap().contains("Permission denied (publickey"), "{together}");
}

#[test]
fn the_exit_status_is_the_highest_of_the_hosts() {
    let server = Sshd::start();
    let sandbox = server.sandbox(&[]);
    for (command, status) in [("exit 0", 0), ("exit 3", 20), ("exit 12", 12), ("exit 73", 73), ("kill -9 $$", 20)] {
        sandbox.ssh(&["web1", "cmd.run", command]).run().exits(status);
    }
    sandbox.ssh(&["web1", "cmd.rnu", "id"]).run().exits(20).stderr_has("did you mean cmd.run");
    sandbox.ssh(&["web1"]).run().exits(64).stdout_is("");
    sandbox.ssh(&["web1", "test.ping", "--max-procs=many"]).run().exits(64).stderr_has("'--max-procs <N>': it must be");
    sandbox.ssh(&["web1", "test.ping", "--out=jsno"]).run().exits(64).stderr_has("did you mean 'json'");
}

fn five_hosts(server: &Sshd) -> Sandbox {
    let sandbox = server.sandbox(&[]);
    let entry = |n| server.entry(&format!("h{n}"), &[&format!("set_path: /{n}:$PATH")]);
    sandbox.roster((1..=5).map(entry).collect::<String>());
    sandbox
}

#[test]
fn a_batch_rolls_in_order_and_stops_at_max_failures_and_the_rest_can_be_retried() {
    let server = Sshd::start();
    let sandbox = five_hosts(&server);
    let (order, lock) = (server.files.text_path("order"), server.files.text_path("lock"));
    let note = format!("n=${{PATH%%:*}}; mkdir {lock} && echo $n >>{order} && sleep 0.1 && rmdir {lock}");
    let failing = format!("{note} && [ $n != /2 ] && [ $n != /3 ]");

    let output = sandbox.ssh(&["*", "cmd.run", &failing, "--batch-size=20%", "--max-failures=2", "--out=jsonl"]).run();
    let output = output.exits(20);
    assert_eq!(server.files.read("order"), "/1\n/2\n/3\n");
    assert_eq!(record(&output, "h5")["error"], "skipped");
    output.stderr_has("2 of 5 hosts failed, and 2 skipped:");

    let retry = sandbox.ssh(&["--retry-failed", "cmd.run", &note, "--max-procs=1"]).run().success();
    retry.stderr_has("2 failed, 2 skipped");
    assert_eq!(server.files.read("order"), "/1\n/2\n/3\n/2\n/3\n/4\n/5\n");
    sandbox
        .ssh(&["*", "--retry-failed", "cmd.run", &note])
        .run()
        .success()
        .stdout_is("")
        .stderr_has("nothing to retry");
}

#[test]
fn hosts_run_at_once_by_default() {
    let server = Sshd::start();
    let folder = server.files.text_path("arrived");
    let meet = format!("mkdir -p {folder}${{PATH%%:*}}; until [ $(ls {folder} | wc -l) = 5 ]; do sleep 0.1; done");
    let output = five_hosts(&server).ssh(&["*", "cmd.run", &meet, "--out=jsonl"]).run().success();
    assert_eq!(output.json_documents().len(), 5);
}

#[test]
fn retry_failed_needs_an_earlier_run() {
    let server = Sshd::start();
    server.sandbox(&[]).ssh(&["*", "--retry-failed", "test.ping"]).run().exits(1).stderr_has("no earlier run");
    assert_eq!(server.logins(), 0);
}

#[test]
fn a_partial_retry_keeps_the_other_failures_and_a_killed_run_leaves_no_stale_ones() {
    let server = Sshd::start();
    let (sandbox, endless) = (five_hosts(&server), Endless(&server));
    sandbox.ssh(&["h[12]", "cmd.run", "false"]).run().exits(20);
    sandbox.ssh(&["h1", "--retry-failed", "test.ping", "--out=txt"]).run().success().stdout_is("h1: True\n");
    sandbox.ssh(&["--retry-failed", "cmd.retcode", "false", "--out=txt"]).run().exits(20).stdout_is("h2: 1\n");

    let running = sandbox.ssh(&["h3", "cmd.run", &endless.command()]).spawn();
    endless.await_start();
    running.signal(Signal::KILL);
    endless.await_end();
    sandbox.ssh(&["--retry-failed", "cmd.run", "true"]).run().exits(1).stderr_has("cmd.run on h3 was killed");
}

#[test]
fn each_job_keeps_its_failures_whatever_runs_in_between() {
    let server = Sshd::start();
    let sandbox = five_hosts(&server);
    let deploy = format!("[ ${{PATH%%:*}} != /2 ] || test -e {}", server.files.text_path("mended"));
    sandbox.ssh(&["*", "cmd.retcode", &deploy]).run().exits(20);
    sandbox.ssh(&["h1", "test.ping"]).run().success();
    sandbox.ssh(&["h4", "cmd.run", "false"]).run().exits(20);
    sandbox.ssh(&["h1", "cmd.retcode", &deploy]).run().success();
    let retry = || sandbox.ssh(&["--retry-failed", "cmd.retcode", &deploy, "--out=txt"]).run();
    retry().exits(20).stdout_is("h2: 1\n");
    server.files.write("mended", "");
    retry().success().stdout_is("h2: 0\n");
    retry().success().stdout_is("").stderr_has("nothing to retry");
}

#[test]
fn runs_of_one_job_that_overlap_keep_each_others_failures() {
    let server = Sshd::start();
    let (sandbox, [started, go]) = (five_hosts(&server), ["started", "go"].map(|name| server.files.text_path(name)));
    let job = format!("[ ${{PATH%%:*}} = /1 ] || exit 1; touch {started}; until test -e {go}; do sleep 0.1; done");
    let slow = sandbox.ssh(&["h1", "cmd.retcode", &job]).spawn();
    crate::support::wait_until("the job starts", || server.files.path("started").exists());
    sandbox.ssh(&["h2", "cmd.retcode", &job]).run().exits(20);
    server.files.write("go", "");
    slow.wait().success();
    sandbox.ssh(&["--retry-failed", "cmd.retcode", &job, "--out=txt"]).run().exits(20).stdout_is("h2: 1\n");
}

#[test]
fn a_record_of_the_first_format_is_retried() {
    let server = Sshd::start();
    let sandbox = five_hosts(&server);
    sandbox.ssh(&["h1", "test.ping"]).run().success();
    let folder = sandbox.path("root/var/cache/salt/master/natron/last_run");
    let record = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let first_format = r#"{"version": 1, "data": {"failed": {"h3": null}}}"#;
    std::fs::write(record.with_extension("").with_extension("json"), first_format).unwrap();
    std::fs::remove_file(record).unwrap();
    sandbox.ssh(&["--retry-failed", "test.ping", "--out=txt"]).run().success().stdout_is("h3: True\n");
}

#[test]
fn a_retry_runs_nothing_on_a_host_that_may_not_have_matched() {
    let (server, closed) = (Sshd::start(), Ports::reserve(1));
    let sandbox = server.sandbox(&[&format!("port: {}", closed.first())]);
    let touch = format!("touch {}", server.files.text_path("ran"));
    sandbox.ssh(&["-G", "kernel:Plan9", "cmd.run", &touch]).run().exits(20);
    sandbox.roster(server.entry("web1", &[]));
    let retry = ["--retry-failed", "cmd.run", &touch];
    sandbox.ssh(&retry).run().exits(64).stderr_has("web1 failed before it was known to match 'kernel:Plan9'");
    sandbox.ssh(&["-G", "kernel:Plan9"]).args(retry).run().exits(2);
    assert!(!server.files.path("ran").exists());
}
