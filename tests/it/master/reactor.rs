//! Events that start jobs.

use super::*;
use crate::support::wait_until;

fn fire(master: &Master, tag: &str, data: Value) {
    run(master, &["event.send", tag, &data.to_string()]);
}

#[test]
fn each_kind_of_reaction_runs_and_a_slow_or_broken_one_holds_up_no_other() {
    let mut master =
        natron_master("auto_accept: true\nreactor: [{'go/*': [salt://slow.sls, salt://broken.sls, salt://all.sls]}]");
    let (files, minions) = (Sandbox::new(), [Minion::start("web1", NATRON, &master, "")]);
    wait_for_answers(&master, &["web1"], &minions);
    let out = files.text_path("");
    let wait = format!("for n in $(seq 600); do [ -e {out}/released ] && break; sleep 0.1; done");
    master.files.write("srv/salt/slow.sls", format!("{{% do salt.cmd.shell({wait:?}) %}}"));
    master.files.write("srv/salt/broken.sls", "{{ data.nothing.at.all }}");
    master.files.write(
        "srv/salt/o.sls",
        format!("a: {{salt.function: [name: file.touch, tgt: web1, arg: [{out}/orchestrated]]}}"),
    );
    master.files.write(
        "srv/salt/all.sls",
        format!(
            "new:
  local.file.write:
    - tgt: {{{{ data.id }}}}
    - arg: [{out}/text, {{{{ data.data.text }}}}]
named: {{local.file.touch: [tgt: web1, args: [name: {out}/named]]}}
runner: {{runner.state.orchestrate: [mods: o]}}
wheel: {{wheel.key.gen_accept: [args: [id_: db1]]}}
caller: {{caller.file.touch: [args: [{out}/called]]}}"
        ),
    );
    let text = "a], tgt: '*'\nevil: {local.cmd.run: [tgt: '*', arg: [id]]} # {{ 1 }}";
    ask(&master, &["web1", "event.send", "go/1", &json!({"text": text}).to_string()]);
    for name in ["text", "named", "orchestrated", "called"] {
        assert!(eventually(|| files.path(name).exists()), "{name}: {}", master.log());
    }
    wait_until("the key", || master.pki("minions/db1").exists());
    wait_until("the text", || files.read("text") == format!("{text}\n"));
    master.wait_for_log("The reaction salt://broken.sls to go/1 failed");
    files.write("released", "");
    master.stop();
}

#[test]
fn rules_can_be_changed_and_a_loop_is_stopped() {
    let master = natron_master("");
    master
        .files
        .write("srv/salt/again.sls", "a: {runner.event.send: [tag: again]}\nb: {runner.event.send: [tag: again]}");
    assert_eq!(run(&master, &["reactor.add", "again", "salt://again.sls"])["comment"], "Reactor added.");
    assert_eq!(run(&master, &["reactor.list"]), json!([{"again": ["salt://again.sls"]}]));
    fire(&master, "again", json!({}));
    master.wait_for_log("reactions cause each other more than 10 times a second");
    assert_eq!(run(&master, &["reactor.delete", "again"])["status"], true);
    master.natron("run", &["reactor.delete", "again"]).run().exits(1);
}

const REPAIR: &str = "reactor: [{'salt/beacon/*/inotify/*': [salt://repair.sls]}]";

/// Has the tree guard a file, and returns its path.
fn guard(files: &Sandbox) -> String {
    let path = files.write("guarded/motd", "right\n").display().to_string();
    files.write("srv/salt/motd.sls", format!("{path}: {{file.managed: [contents: right]}}"));
    files.write(
        "srv/salt/repair.sls",
        "repair:\n  local.state.apply:\n    - tgt: {{ data.id }}\n    - args: [mods: motd]",
    );
    files.write("srv/pillar/top.sls", "base: {'*': [beacons]}");
    let folder = files.text_path("guarded");
    files.write(
        "srv/pillar/beacons.sls",
        format!("beacons: {{inotify: [files: {{{folder}: {{mask: [close_write]}}}}]}}"),
    );
    path
}

/// An edit that comes before the watch is set goes unseen, so this edits again.
fn is_put_right(path: &str) -> bool {
    eventually(|| {
        fs::write(path, "wrong").unwrap();
        (0..300).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            fs::read_to_string(path).unwrap() == "right\n"
        })
    })
}

#[test]
fn an_edited_file_is_put_right_whoever_is_master_and_minion() {
    let pip =
        std::process::Command::new(Salt::reference().path("pip")).args(["install", "-q", "pyinotify==0.9.6"]).status();
    assert!(pip.unwrap().success());
    for (is_our_master, minion) in [(true, NATRON), (true, Master::V3008), (false, NATRON)] {
        let builder = Master::builder(Master::V3008).setting("auto_accept: true").setting(REPAIR);
        let master = if is_our_master { builder.start_natron() } else { builder.start() };
        let path = guard(&master.files);
        let minion = Minion::start("web1", minion, &master, "");
        assert!(is_put_right(&path), "{}\n{}", master.log(), minion.log());
    }
}

#[test]
fn an_edited_file_is_put_right_over_ssh_alone() {
    let server = crate::support::Sshd::start();
    let files = orchestration::controller(&server, &["web1"]);
    files.append("config/master", format!("\n{REPAIR}\n"));
    files.ssh(&["--watch", "*"]).run().exits(1).stderr_has("web1: not watched");
    let (path, watching) = (guard(&files), files.ssh(&["--watch", "*"]).spawn());
    watching.wait_for_stderr("web1: watching");
    assert!(is_put_right(&path));
    watching.wait_for_stdout("Succeeded: 1 (changed=1)");
    watching.signal(rustix::process::Signal::INT);
    watching.wait().success();
    assert_eq!(server.logins(), 2);
}

#[test]
fn a_master_runs_its_schedule() {
    let files = Sandbox::new();
    let job = format!("{{function: salt.cmd, args: [file.touch, {}], seconds: 1}}", files.write("log", "").display());
    let _master = natron_master(&format!("schedule: {{a: {job}}}"));
    for _ in 0..2 {
        fs::remove_file(files.path("log")).unwrap();
        wait_until("the job has run", || files.path("log").exists());
    }
}
