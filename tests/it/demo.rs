//! `--demo`, on a machine where nothing has been set up.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cmd, Sandbox, user_name, wait_until};

fn demo(sandbox: &Sandbox, args: &[&str]) -> Cmd {
    sandbox.natron(&["ssh", "--demo"]).args(args).env_remove("SALT_CONFIG_DIR")
}

#[track_caller]
fn assert_empty(sandbox: &Sandbox, folder: &str) {
    let left: Vec<_> = fs::read_dir(sandbox.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(left.is_empty(), "left behind: {left:?}");
}

#[test]
fn it_runs_the_main_job_says_what_it_is_and_leaves_nothing() {
    let (sandbox, user) = (Sandbox::new(), user_name());
    let output = demo(&sandbox, &["*", "cmd.run", "id -un", "--out=json"]).run().success();
    assert_eq!(output.json(), json!({"web1": user, "web2": user, "db1": user}));
    output.stderr_has("loopback").stderr_has(&format!("really run on this machine, as {user}"));
    assert_empty(&sandbox, "tmp");
    assert_empty(&sandbox, "home");
}

#[test]
fn it_serves_the_trees_of_a_named_configuration() {
    let sandbox = Sandbox::new();
    let show = demo(&sandbox, &["-c", "examples", "web1", "state.show_highstate"]);
    show.current_dir(env!("CARGO_MANIFEST_DIR")).run().success().stdout_has("site-config");
}

#[test]
fn targets_failures_and_raw_commands_work_as_on_real_hosts() {
    let sandbox = Sandbox::new();
    let by_grain = demo(&sandbox, &["-G", "role:web", "grains.get", "role", "--out=grouped"]).run();
    by_grain.success().stdout_is("web[1-2] (2 hosts):\n    web\n");
    let raw = demo(&sandbox, &["-r", "db1", "cat; echo out; echo err >&2; exit 3", "--out=json"]).run().exits(20);
    let answer = &raw.json()["db1"];
    assert_eq!([&answer["stdout"], &answer["stderr"], &answer["retcode"]], [&json!("out\n"), &json!("err"), &json!(3)]);
}

#[test]
fn the_users_own_settings_play_no_part() {
    let sandbox = Sandbox::new();
    let marker = sandbox.text_path("proxied");
    sandbox.write("home/.ssh/config", format!("Host *\n  ProxyCommand touch {marker}\n  HostKeyAlias other\n"));
    sandbox.write("home/Saltfile", "salt-ssh:\n  ssh_sudo: true\n  ssh_port: 1\n");
    sandbox.roster("not: [a roster");
    sandbox.natron(&["ssh", "--demo", "web1", "test.ping"]).run().success().stdout_is("web1:\n    True\n");
    assert!(!sandbox.path("proxied").exists() && !sandbox.path("home/.ssh/known_hosts").exists());
}

#[test]
fn a_signal_stops_its_commands_and_removes_its_folder() {
    for (signal, how) in [(Signal::INT, "cmd.run"), (Signal::INT, "-r"), (Signal::TERM, "cmd.run")] {
        let sandbox = Sandbox::new();
        let file = sandbox.path("pid");
        let running = demo(&sandbox, &["web1", how, &format!("sleep 600 & echo $! >{}; wait", file.display())]).spawn();
        wait_until("the command runs", || fs::read_to_string(&file).is_ok_and(|pid| pid.ends_with('\n')));
        running.signal(signal);
        assert!(running.wait().status > 128);
        let command_line = format!("/proc/{}/cmdline", sandbox.read("pid").trim());
        wait_until("the command is gone", || fs::read(&command_line).unwrap_or_default().is_empty());
        assert_empty(&sandbox, "tmp");
    }
}

#[test]
fn a_deadline_stops_a_raw_command() {
    let sandbox = Sandbox::new();
    let output = sandbox.natron(&["ssh", "--demo", "web1", "-r", "sleep 600", "--deadline=3"]).run();
    output.exits(20).stdout_has("the work on the host was stopped");
}
