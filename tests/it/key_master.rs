//! `natron key` beside a running salt-master, as Salt's own minion code sees it.

use serde_json::{Value, json};

use crate::support::{Master, wait_until};

/// Signs in under each id, checking the master's signature and fingerprint, and prints the keys that it gets.
const SIGN_IN: &str = r#"
import json, os, shutil, sys
import salt.config, salt.crypt, salt.utils.stringutils
port, finger, signing_key, *ids = sys.argv[1:]
answers = {}
for name in ids:
    os.makedirs(name, exist_ok=True)
    shutil.copyfile(signing_key, f"{name}/master_sign.pub")
    opts = dict(salt.config.DEFAULT_MINION_OPTS, id=name, pki_dir=os.path.abspath(name), __role="minion", user=None,
                master="127.0.0.1", master_uri=f"tcp://127.0.0.1:{port}", master_ip="127.0.0.1", master_port=int(port),
                cachedir=os.getcwd(), sock_dir=os.getcwd(), extension_modules=os.getcwd(), auth_timeout=60,
                master_finger=finger, verify_master_pubkey_sign=True, always_verify_signature=True)
    got = salt.crypt.SAuth(opts).sign_in()
    text = salt.utils.stringutils.to_str
    answers[name] = got if isinstance(got, str) else {key: text(got[key]) for key in ("aes", "session")}
print(json.dumps(answers), flush=True)
os._exit(0)
"#;

const WATCH_KEY_EVENTS: &str = r#"
import sys
import salt.config, salt.utils.event
opts = salt.config.client_config(sys.argv[1])
bus = salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True)
assert bus.connect_pub(timeout=60)
print("listening", flush=True)
while True:
    event = bus.get_event(tag="salt/key", wait=60) or {}
    print(event.get("act"), event.get("id"), flush=True)
"#;

fn follows_our_changes(version: &str, accept_event: &str) -> [Value; 2] {
    let mut master = Master::builder(version).start();
    let natron_key = |master: &Master, line: &str| master.files.natron(&["key"]).args(line.split(' ')).run().success();
    natron_key(&master, "--gen-signature --auto-create");
    master.files.append("config/master", "master_sign_pubkey: true\nmaster_use_pubkey_signature: true\n");
    master.restart();

    let key = |line| natron_key(&master, line);
    let finger = key("-f master.pub --out=json").json()["local"]["master.pub"].as_str().unwrap().to_owned();
    let python = |script| master.salt.program("python", &master.files).args(["-c", script]);
    let sign_in = |ids: &[&str]| {
        let command =
            python(SIGN_IN).args([&master.ret_port().to_string(), &finger]).arg(master.pki("master_sign.pub"));
        command.args(ids).run().success().json()
    };
    let events = python(WATCH_KEY_EVENTS).arg(master.files.path("config/master")).spawn();
    key("--gen-keys stays/minion");
    assert_eq!(sign_in(&["goes", "stays"]), json!({"goes": "retry", "stays": "retry"}));
    events.wait_for_stdout("listening");

    key("-yA");
    events.wait_for_stdout(&format!("{accept_event} stays"));
    let before = sign_in(&["goes", "stays"]);
    assert!(before["stays"]["aes"].is_string(), "{before}");

    key("-yd goes");
    events.wait_for_stdout("delete goes");
    master.wait_for_rotation();
    let mut after = Value::Null;
    wait_until("the AES key is new", || {
        after = sign_in(&["goes", "stays"]);
        after["stays"]["aes"] != before["stays"]["aes"]
    });
    assert_eq!((&after["goes"], &after["stays"]["session"]), (&json!("retry"), &before["stays"]["session"]));

    key("-ya goes");
    let again = sign_in(&["goes"]);
    let on_disk = master.files.read(&format!("{}/sessions/goes", Master::CACHE));
    assert_eq!(again["goes"]["session"], on_disk, "a worker that has not seen this id yet would use another key");
    [&before, &again].map(|answers| answers["goes"]["session"].clone())
}

#[test]
fn salt_3008_follows_our_changes() {
    let [old_session, new_session] = follows_our_changes(Master::V3008, "accepted");
    assert_ne!(old_session, new_session);
}

#[test]
fn salt_3006_follows_our_changes() {
    let [old_session, new_session] = follows_our_changes(Master::V3006, "accept");
    assert_eq!(old_session, new_session, "its workers never let go of a session key");
}
