//! The minion's own settings, under a real salt-master.

use serde_json::json;

use super::{Minion, publish};
use crate::support::Master;

#[test]
fn it_signs_applies_its_startup_states_and_queues_jobs() {
    let mut master = Master::builder(Master::V3008).stopped();
    let at = master.files.text_path("home");
    let signed =
        "require_minion_sign_messages: true\ndrop_messages_signature_fail: true\nsigning_algorithm: PKCS1v15-SHA1";
    let classifier = master.files.write("classify.sh", "echo 'classes: [boot]'");
    let tops = format!("master_tops: {{ext_nodes: sh {}}}", classifier.display());
    master.files.write("config/master.d/test.conf", format!("auto_accept: true\n{signed}\n{tops}"));
    master.files.write("srv/salt/boot.sls", format!("echo once >>{at}/booted: cmd.run"));
    master.files.write("srv/salt/top.sls", "base: {'*': []}");
    master.start_again();
    let settings = "minion_sign_messages: true\nprocess_count_max: 1\nstartup_states: sls\nsls_list: [boot]\n\
                    whitelist_modules: [cmd, file, saltutil, state, test]";
    let mut minion = Minion::new(&[master.ret_port()], settings);
    minion.start();
    master.wait_for_log("Got return from web1");
    assert_eq!(master.files.read("home/booted"), "once\n");

    let binary = master.files.write("binary", b"\xff\x00");
    let answers = publish(
        &master,
        json!([
            {"fun": "test.arg", "arg": [{"a": [1.5, -300, "é", null]}]},
            {"fun": "file.seek_read", "arg": [master.files.text_path("srv/salt/top.sls"), 4, 0]},
            {"fun": "grains.items"},
            {"fun": "state.apply"},
        ]),
    );
    assert_eq!(answers[0]["return"]["args"][0]["a"][1], -300);
    assert_eq!(answers[1]["return"], "base");
    assert_eq!(answers[2]["return"], "'grains.items' is not available.");
    assert!(answers[3]["return"].to_string().contains(r#""__sls__":"boot""#), "{}", answers[3]);

    let start = |line: String| json!({"fun": "cmd.run", "arg": [line], "wait": false});
    let jobs = json!([
        start(format!("while [ ! -e {at}/go ]; do sleep 0.1; done; echo first >>{at}/order")),
        start(format!("echo second >>{at}/order")),
        start(format!("echo killed >>{at}/order")),
        start(format!("echo last >>{at}/order")),
        {"fun": "file.seek_read", "arg": [binary, 2, 0], "wait": false},
    ]);
    let jids: Vec<_> = publish(&master, jobs).iter().map(|job| job["jid"].clone()).collect();
    let watching =
        json!([{"fun": "saltutil.find_job", "arg": [jids[1]]}, {"fun": "saltutil.kill_job", "arg": [jids[2]]}]);
    assert_eq!(publish(&master, watching)[0]["return"]["jid"], jids[1]);
    master.files.write("home/go", "");
    let ended = publish(&master, json!([{"collect": jids[2]}, {"collect": jids[3]}]));
    assert!(ended[0]["return"].to_string().contains("was not run"), "{}", ended[0]);
    assert_eq!(master.files.read("home/order"), "first\nsecond\nlast\n");
    master.wait_for_log(&format!("Got return from web1 for job {}", jids[4].as_str().unwrap()));
    assert!(!master.log().contains("Failed to verify"), "{}", master.log());
}

#[test]
fn it_starts_with_a_top_file_and_renews_its_grains() {
    let master = Master::builder(Master::V3008).setting("auto_accept: true").start_natron();
    master.files.write("srv/salt/boot.sls", "base: {'*': [first]}");
    master.files.write("srv/salt/first.sls", "at_the_start: test.nop");
    let mut minion =
        Minion::new(&[master.ret_port()], "startup_states: top\ntop_file: boot.sls\ngrains_refresh_every: 0.01");
    minion.start();
    minion.wait_until("the master to file the job", || {
        master.natron("run", &["jobs.list_jobs"]).run().stdout.contains("state.top")
    });
    master.natron("run", &["jobs.last_run"]).run().stdout_has("at_the_start");

    minion.files.write("config/grains", "role: new");
    let matching = || master.natron("exec", &["--preview-target", "-G", "role:new"]).run().stdout.contains("web1");
    minion.wait_until("the master to learn the grain", matching);
}
