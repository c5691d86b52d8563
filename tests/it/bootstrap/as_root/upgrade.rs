//! A minion as commit fa7ee5a left it: its record, settings and service, and a return that no master had taken.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::site::*;
use crate::support::{Kind, Lab, Master, wait_until};

const WAITING_JID: &str = "20261231035913165925";

#[test]
fn a_released_minion_is_upgraded_delivers_its_return_and_is_removed() {
    let (lab, master) = (Lab::up(Kind::BusyBox, 1), Master::builder(Master::V3008).start_natron());
    let host = Host { id: "up1", lab: &lab, number: 1 };
    let (user, bare) = (User::new(&[host]), host.disk());
    // This only supplies the keys, which the archive leaves out.
    user.bootstrap(&master, &["up1"]).success();
    let (key, files) = (host.public_key(), STANDARD.encode(include_bytes!("../../upgrade/minion.tar")));
    host.sh(&format!("/etc/init.d/natron-minion stop; echo >>{PROGRAM}; echo {files} | base64 -d | tar xf - -C /"));

    assert!(changes(&user.bootstrap(&master, &["up1"]).success(), "up1").contains(&format!("replace {PROGRAM}")));
    assert_eq!(host.public_key(), key);
    let returned = || master.natron("run", &["--out=json", "jobs.lookup_jid", WAITING_JID]).run();
    wait_until("the old return arrives", || returned().stdout.contains("up1"));
    assert_eq!(returned().json(), json!({"up1": "kept-return"}));

    user.bootstrap(&master, &["up1", "--remove"]).success();
    host.assert_disk_is(&bare);
}
