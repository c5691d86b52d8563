//! Signed returns, read-only mode and the audit log, with minions of both kinds.

use serde_json::{Value, json};

use super::{Minion, NATRON, ask, exec, for_each, natron_master, wait_for_answers};
use crate::support::{Master, wait_until};

#[test]
fn a_return_without_a_signature_is_dropped() {
    let master =
        natron_master("auto_accept: true\nrequire_minion_sign_messages: true\ndrop_messages_signature_fail: true");
    let ids = ["older", "ours", "salts"];
    let signing = [("older", Master::V3006), ("ours", NATRON), ("salts", Master::V3008)];
    let minions = signing.map(|(id, kind)| Minion::start(id, kind, &master, "minion_sign_messages: true"));
    wait_for_answers(&master, &ids, &minions);
    let nested = "{a: [1.5, -300, é, null], b: 70000}";
    assert_eq!(ask(&master, &["*", "test.arg_clean", nested])["salts"]["args"][0]["b"], 70000);

    let unsigned = Minion::start("unsigned", NATRON, &master, "");
    wait_until("the minion connects", || unsigned.log().contains("Connected to"));
    let jid = master.natron("exec", &["--async", "unsigned", "test.ping"]).run().success().stdout;
    master.wait_for_log("A return of unsigned is not signed");
    let jid = jid.split_whitespace().last().unwrap();
    master.natron("run", &["jobs.lookup_jid", jid]).run().lacks("True");
}

#[test]
fn jobs_are_logged_and_read_only_mode_holds_on_every_minion() {
    let mut master = Master::builder(Master::V3008).stopped();
    let (log, tree, mark) =
        (master.files.text_path("audit.jsonl"), master.files.text_path("srv/salt"), master.files.path("mark"));
    master.files.write("config/master.d/test.conf", format!("auto_accept: true\nread_only: true\naudit_log: {log}"));
    let touch = format!("touch {}", mark.display());
    master.files.write("srv/salt/guarded.sls", format!("a: {{test.nop: [onlyif: {touch}]}}"));
    master.start_natron();
    let ids = ["ours", "salts"];
    let minions = [("ours", NATRON), ("salts", Master::V3008)].map(|(id, kind)| Minion::start(id, kind, &master, ""));
    wait_for_answers(&master, &ids, &minions);

    // The master enforces it, whatever the command's own configuration says.
    let sockets = format!("sock_dir: {}", master.files.text_path("root/sock"));
    master.files.write("plain/master", sockets);
    let plain = master.files.natron(&[
        "exec",
        "-c",
        &master.files.text_path("plain"),
        "*",
        "cmd.run",
        &touch,
        "password=hunter2",
    ]);
    plain.run().exits(1).stderr_has("read-only");
    exec(&master, &["*", "state.apply", "guarded"]).run().exits(1).stderr_has("add test=True");
    master.natron("cp", &["*", &format!("{tree}/guarded.sls"), mark.to_str().unwrap()]).run().exits(1);
    let dry_run = exec(&master, &["-t30", "*", "state.apply", "guarded", "test=True"]).run().json();
    assert!(dry_run["ours"].to_string().contains("Not known"), "{dry_run}");
    assert!(dry_run["salts"].to_string().contains("'natron_read_only' is not available"), "{dry_run}");
    assert!(!mark.exists());
    assert_eq!(ask(&master, &["*", "test.echo", "last"]), for_each(&ids, json!("last")));

    let text = master.files.read("audit.jsonl");
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let refused: Vec<_> =
        lines.iter().filter(|line| line["event"] == "refused").map(|line| &line["function"]).collect();
    assert_eq!(refused, ["cmd.run", "state.apply", "cp.recv"]);
    let [intent, first, second, end] = &lines[lines.len() - 4..] else { unreachable!() };
    assert_eq!((&intent["args"], &intent["hosts"]), (&json!(["last"]), &json!(ids)));
    assert_eq!(intent["who"]["user"], crate::support::user_name());
    assert_eq!([&first["outcome"], &second["outcome"], &end["event"]], ["ok", "ok", "end"]);
    assert!(!text.contains("hunter2") && !text.contains("onlyif"));
    master.files.natron(&["audit", "verify", &log]).run().success();

    let saltfile = master.files.write("Saltfile", "salt: {audit_log: /elsewhere.jsonl}");
    let other_log = exec(&master, &["*", "test.ping", "--saltfile", saltfile.to_str().unwrap()]).run();
    other_log.exits(1).stderr_has("does not write the audit log /elsewhere.jsonl");
    std::fs::remove_file(&log).unwrap();
    std::fs::create_dir(&log).unwrap();
    exec(&master, &["*", "test.ping"]).run().exits(1).stderr_has("audit.jsonl");
}
