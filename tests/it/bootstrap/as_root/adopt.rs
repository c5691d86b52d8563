//! Taking over from a real salt-minion.

use serde_json::json;

use super::site::*;
use crate::support::{Kind, Lab, Master, wait_until};

/// Starts salt-minion as `legacy`, and accepts its key. Its id is not the roster's.
fn start_salt_minion(master: &Master, host: Host, legacy: &str, config_dir: &str, start: &str) {
    let port = master.ret_port();
    host.sh(&format!(
        "mkdir -p {config_dir}; cd {config_dir}; printf {legacy} >minion_id
         printf 'id: {legacy}\\nmaster: 127.0.0.1\\nmaster_port: {port}\\nacceptance_wait_time: 1\\n' >minion
         printf 'enable_fqdns_grains: false\\ngrains: {{rack: 7}}\\n' >>minion
         {start}"
    ));
    wait_until("salt-minion offers its key", || master.pki("minions_pre").join(legacy).exists());
    std::fs::rename(master.pki("minions_pre").join(legacy), master.pki("minions").join(legacy)).unwrap();
    wait_for_salt_minion(master, legacy);
}

#[track_caller]
fn wait_for_salt_minion(master: &Master, id: &str) {
    let python = || master.salt(&["--timeout=2", id, "grains.get", "pythonexecutable"]).run();
    wait_until("salt-minion answers", || python().stdout.contains("bin/python"));
}

fn pythons(host: Host) -> String {
    host.sh("pgrep -f 'python.*salt-[m]inion' || true")
}

#[test]
fn a_salt_minion_service_is_refused_adopted_and_put_back() {
    let master = shared_master();
    let lab = Lab::with_salt(Kind::Systemd, 1, &master.salt);
    let host = Host { id: "old", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    let program = master.salt.path("salt-minion");
    let unit =
        format!("[Service]\nKillMode=process\nExecStart={}\n[Install]\nWantedBy=multi-user.target", program.display());
    let start = format!("echo '{unit}' >/lib/systemd/system/salt-minion.service; systemctl enable --now salt-minion");
    start_salt_minion(master, host, "old.example", "/etc/salt", &start);
    host.sh("sed -i /^id:/d /etc/salt/minion");
    let settings = || host.sh("cd /etc/salt; find . -type f ! -name '_*' | sort | xargs md5sum");
    let (before, key) = (settings(), host.public_key());
    let assert_is_salts = || {
        host.sh("systemctl is-enabled salt-minion; systemctl is-active salt-minion; ! systemctl cat natron-minion");
        assert_eq!((settings(), key_in(master, "minions", "old.example")), (before.clone(), key.clone()));
    };

    user.bootstrap(master, &["*", "--force"])
        .exits(20)
        .stdout_has("salt-minion runs on this host")
        .stderr_has("--adopt");
    user.bootstrap(master, &["*", "--remove"]).success();
    host.sh("mkdir -p /etc/salt/minion.d; echo 'engines: [test]' >/etc/salt/minion.d/extra.conf");
    user.bootstrap(master, &["*", "--adopt"]).exits(20).stdout_has("extra.conf:1: `engines` is not supported");
    host.sh("echo 'snapper_states: true' >/etc/salt/minion.d/extra.conf");
    let plan = user.bootstrap(master, &["*", "--adopt", "--test"]).success().stdout_has("stop and disable salt-minion");
    plan.stderr_has("`snapper_states` is not supported");
    host.sh("rm /etc/salt/minion.d/extra.conf");
    let job = "touch /tmp/busy; while [ -e /tmp/busy ]; do sleep 0.1; done";
    let job = master.salt(&["--timeout=120", "old.example", "cmd.run", job]).spawn();
    wait_until("the job begins", || host.sh("ls /tmp").contains("busy"));
    user.bootstrap(master, &["*", "--adopt"]).exits(20).stdout_has("salt-minion is running job");
    host.sh("rm /tmp/busy");
    job.wait().success();

    user.0.roster(host.entry(&["minion_opts: {master_finger: 'aa:bb'}"]));
    user.bootstrap(master, &["*", "--adopt"]).exits(20).stdout_has("the host is back with salt-minion");
    assert_is_salts();
    wait_for_salt_minion(master, "old.example");

    user.0.roster(host.entry(&["grains: {role: db}"]));
    let done = user.bootstrap(master, &["*", "--adopt"]).success();
    assert_eq!(done.json()["old"]["id"], "old.example");
    assert_eq!((host.public_key(), pythons(host)), (key.clone(), String::new()));
    host.sh("! systemctl is-enabled salt-minion");
    assert_eq!(
        ask(master, &["old.example"], &["grains.item", "rack", "role"])["old.example"],
        json!({"rack": 7, "role": "db"})
    );
    assert_eq!(changes(&user.bootstrap(master, &["*"]).success(), "old"), [""; 0]);

    user.bootstrap(master, &["*", "--remove"]).success().stdout_has("put salt-minion back").stderr_has("so it stays");
    assert_is_salts();
    wait_for_salt_minion(master, "old.example");
}

#[test]
fn a_salt_minion_that_was_started_by_hand_is_adopted_with_its_own_folder() {
    let master = shared_master();
    let lab = Lab::with_salt(Kind::Debian, 1, &master.salt);
    let host = Host { id: "manual", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    let start = format!("{} -d -c /srv/conf", master.salt.path("salt-minion").display());
    start_salt_minion(master, host, "manual.example", "/srv/conf", &start);

    // A host must not be able to pick an id for itself.
    let (accepted, aside) = (master.pki("minions/manual.example"), master.files.path("manual.example"));
    std::fs::rename(&accepted, &aside).unwrap();
    user.bootstrap(master, &["*", "--adopt"]).exits(20).stdout_has("has not accepted its key under that id");
    std::fs::rename(&aside, &accepted).unwrap();

    user.bootstrap(master, &["*", "--adopt"]).success().stdout_has("write /srv/conf/minion.d/zz-natron.conf");
    assert_eq!(pythons(host), "");
    assert_eq!(ask(master, &["manual.example"], &["grains.get", "rack"])["manual.example"], 7);
    user.bootstrap(master, &["*", "--remove"]).success();
    wait_for_salt_minion(master, "manual.example");

    // Stopped, it leaves only its key, which may have come with a disk image.
    host.sh("kill -9 $(pgrep -f 'python.*salt-[m]inion')");
    user.bootstrap(master, &["*"]).exits(20).stdout_has("minion.pem is a minion's key that bootstrap did not make");
}
