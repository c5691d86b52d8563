//! Secrets stay out of a master's and a minion's outputs, events and files.

use rustix::process::Signal;

use super::*;
use crate::secrets::{MARK, assert_none_in, check_outputs, plant, reset};
use crate::support::Keyring;

#[test]
fn none_is_printed_fired_or_stored() {
    let master = natron_master("auto_accept: true\nstate_events: true");
    let (files, keys) = (&master.files, master.files.text_path("config/gpgkeys"));
    let keyring = Keyring::new(files);
    plant(files, &keyring);
    // Only a job that uses `contents_pillar` knows that value for a secret, so the master's copy would have it.
    files.write("srv/pillar/plain.sls", files.read("srv/pillar/plain.sls").replace("licence", "licence_key"));
    files.write("srv/salt/all.sls", files.read("srv/salt/all.sls").replace("app:licence", "app:licence_key"));
    let minions = [("ours", NATRON), ("salts", Master::V3008)].map(|(id, kind)| {
        let own = Sandbox::new();
        own.write("config/grains", format!("work: {}", own.text_path("work")));
        let settings = format!("master: 127.0.0.1\nmaster_port: {}\ngpg_keydir: {keys}", master.ret_port());
        Minion::start_in(own, id, kind, &settings)
    });
    wait_for_answers(&master, &["ours", "salts"], &minions);
    let [ours, salts] = minions.each_ref().map(|minion| &minion.files);
    let on = |id: &str, words: &[&str]| master.natron("exec", &["--timeout=60", id]).args(words);

    let listener = listen(master.natron("run", &[]));
    [ours, salts].into_iter().for_each(reset);
    on("ours", &["state.apply", "all", "pillar={db_password: typedZq7_}"]).run().success().lacks(MARK);
    on("ours", &["test.echo", "the-last"]).run().success();
    listener.wait_for_stdout("\"return\": \"the-last\"");
    listener.signal(Signal::TERM);
    listener.wait().stdout_has("salt/state_result/").stdout_has("/prog/").lacks(MARK);

    check_outputs(files, ours, false, &|words| on("ours", words));
    on("salts", &["state.apply", "pillared"]).run().success().lacks(MARK).stdout_has("plain-value");
    on("salts", &["pillar.get", "vault", "unmask=True"]).run().success().stdout_has("decryptedZq7_");
    on("salts", &["pillar.ls"]).run().success().lacks("natron");
    let expected = |target| master.natron("exec", &["--preview-target", "--out=json", "-I", target]).run().stdout;
    assert!(expected("vault:decrypted*").contains("salts") && !expected("vault:other").contains("salts"));
    master.natron("run", &["pillar.show_pillar", "ours"]).run().success().lacks(MARK).stdout_has("plain-value");
    assert_eq!(run(&master, &["pillar.show_pillar", "ours", "unmask=True"])["vault"], "decryptedZq7_");

    // While a job runs, its record is on the minion's disk.
    let gate = ours.text_path("gate");
    let waiting = on(
        "ours",
        &["cmd.run", &format!("touch {gate}; while test -e {gate}; do sleep 0.05; done"), "env={TOKEN: typedZq7_}"],
    )
    .spawn();
    assert!(eventually(|| ours.path("gate").exists()));
    assert_none_in(&ours.path("root"));
    fs::remove_file(gate).unwrap();
    waiting.wait().success();
    assert_none_in(&files.path("root"));
}
