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
