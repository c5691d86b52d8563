//! Several real masters, each with a key of its own.

use serde_json::json;

use super::{Minion, PKI, ping, publish};
use crate::support::{Master, SigningKey};

const SIGNED: &str = "verify_master_pubkey_sign: true\nalways_verify_signature: true\nmaster_sign_key_name: fleet\n";

#[test]
fn masters_that_share_a_signing_key_serve_at_once_or_in_turn() {
    let (ours, foreign) = (SigningKey::generate(), SigningKey::generate());
    let start = |version, key| Master::builder(version).setting("auto_accept: true").signing_key(key).start();
    let (mut first, stranger, second) =
        (start(Master::V3008, &ours), start(Master::V3006, &foreign), start(Master::V3006, &ours));
    let ports = [&first, &stranger, &second].map(Master::ret_port);
    let mut minion = Minion::new(&ports, SIGNED);
    minion.files.write(&format!("{PKI}/fleet.pub"), &ours.public_pem);

    minion.start();
    minion.wait_for(0, "connected", "");
    minion.wait_for(1, "refused", "not signed by our signing key");
    minion.wait_for(2, "connected", "");
    for master in [&first, &second] {
        let answer = &publish(master, json!([{"fun": "grains.get", "arg": ["master"]}]))[0];
        assert_eq!(answer["return"], format!("127.0.0.1:{}", master.ret_port()));
    }
    minion.stop();

    let failover =
        "master_type: failover\nmaster_alive_interval: 1\nmaster_failback: true\nmaster_failback_interval: 1";
    minion.configure(&ports, &format!("{SIGNED}{failover}"));
    minion.start();
    minion.wait_for(0, "connected", "");
    assert_eq!(minion.status()["masters"][2]["state"], "connecting");
    let home = minion.files.text_path("home");
    let held = format!("cd {home}; touch began; while [ -e {home}/began ]; do sleep 0.1; done; echo done");
    let jid = publish(&first, json!([{"fun": "cmd.run", "arg": [held], "wait": false}]))[0]["jid"].clone();
    minion.wait_until("the job to begin", || minion.files.path("home/began").exists());

    first.stop();
    minion.wait_for(2, "connected", "");
    assert_eq!(minion.status()["masters"][1]["state"], "refused");
    std::fs::remove_file(minion.files.path("home/began")).unwrap();
    assert_eq!(publish(&second, json!([{"collect": jid}]))[0]["return"], "done");
    ping(&second);

    first.start_again();
    minion.wait_for(0, "connected", "");
    assert_eq!(minion.status()["masters"][2]["state"], "connecting");
    ping(&first);
}
