//! Other users, real systemd, and the README's three commands.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use super::*;
use crate::support::{Kind, Lab, wait_until};

#[test]
fn it_drops_root_and_the_kernel_says_who_calls() {
    let acl = "publisher_acl: {nogroup%: [{a: [test.ping]}]}";
    let mut master =
        Master::builder(Master::V3008).setting(&format!("user: daemon\nauto_accept: true\n{acl}")).stopped();
    fs::set_permissions(master.files.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    api::configure(&master, 1, "", "");
    master.start_natron();
    let minions = [Minion::start("a", NATRON, &master, "")];
    wait_for_answers(&master, &["a"], &minions);
    let status = fs::read_to_string(format!("/proc/{}/status", master.pid())).unwrap();
    assert!(status.contains("Uid:\t1\t1\t1\t1\nGid:\t1\t1\t1\t1"), "{status}");
    assert_eq!(master.pki("minions/a").metadata().unwrap().uid(), 1);
    master.wait_for_log("a has signed in");

    // The build folder may be closed to other users.
    let program = master.files.text_path("natron");
    fs::hard_link(env!("CARGO_BIN_EXE_natron"), &program)
        .or_else(|_| fs::copy(env!("CARGO_BIN_EXE_natron"), &program).map(drop))
        .unwrap();
    let as_user = |user: &str, words: &[&str]| {
        let switch = master.files.program("setpriv").args([
            "--reuid",
            user,
            "--regid=0",
            "--clear-groups",
            &program,
            words[0],
            "-c",
        ]);
        switch
            .arg(master.files.path("config"))
            .args(&words[1..])
            .env("SUDO_USER", "root")
            .env("USER", "root")
            .env("HOME", master.files.path(user))
            .run()
    };
    as_user("nobody", &["exec", "-b1", "a", "test.ping"]).success();
    as_user("nobody", &["exec", "a", "cmd.run", "id"]).exits(1).stderr_has("the user nobody may not run cmd.run");
    as_user("bin", &["exec", "a", "test.ping"]).exits(1).stderr_has("the user bin may not publish jobs");
    as_user("nobody", &["run", "jobs.list_jobs"]).exits(1).stderr_has("Permission denied");
    as_user("nobody", &["run", "state.event"]).exits(1).stderr_has("Permission denied");
    assert_eq!(run(&master, &["jobs.list_jobs_filter", "1"])[0]["User"], "nobody");

    fs::create_dir(master.files.path("bin")).unwrap();
    std::os::unix::fs::chown(master.files.path("bin"), Some(2), None).unwrap();
    as_user("bin", &["run", "-a", "file", "-T", "--username=admin", "--password=admin-word", "manage.up"]).success();
    assert_eq!(master.files.path("bin/.salt_token").metadata().unwrap().mode() & 0o777, 0o600);
    as_user("bin", &["exec", "a", "test.ping"]).success();
    assert_eq!(run(&master, &["jobs.list_jobs_filter", "1"])[0]["User"], "admin");
    master.files.write("bin/.salt_token", "forged");
    as_user("bin", &["exec", "a", "test.ping"]).exits(1).stderr_has("Authentication failed");
    let ended = fs::File::create(master.files.write("nobody/.salt_token", "")).unwrap();
    ended.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    as_user("nobody", &["exec", "a", "test.ping"]).success();
    assert_eq!(ask(&master, &["a", "test.echo", "still"]), json!({"a": "still"}));
}

#[test]
fn three_commands_make_bare_hosts_a_fleet() {
    let master = Master::builder(Master::V3008).stopped();
    let labs = [Kind::Debian, Kind::NoPython, Kind::Systemd, Kind::BusyBox].map(|kind| Lab::up(kind, 1));
    let hosts = || labs.iter().enumerate().map(|(number, lab)| (format!("web{number}"), lab));
    labs.iter().for_each(|lab| master.files.trust(&lab.known_hosts()));
    master.files.roster(hosts().map(|(id, lab)| lab.entry(&id, 1, &[])).collect::<String>());

    master.natron("master", &["-d"]).run().success();
    let _stop = Cleanup::new(&["kill", master.files.read("root/var/run/salt-master.pid").trim()]);
    master.natron("bootstrap", &["*", "--master", "127.0.0.1"]).run().success();
    let names: serde_json::Value = hosts().map(|(id, lab)| (id, lab.hostname(1))).collect();
    assert_eq!(ask(&master, &["*", "cmd.run", "hostname"]), names);
}

#[test]
fn the_unit_runs_under_systemd() {
    let (ports, program) = (crate::support::Ports::reserve(2), std::path::Path::new(env!("CARGO_BIN_EXE_natron")));
    let lab = Lab::start_with(Kind::Systemd, 1, "", program.parent().unwrap().to_str().unwrap());
    let settings =
        format!("interface: 127.0.0.1\npublish_port: {}\nret_port: {}\nuser: daemon", ports.first(), ports.first() + 1);
    let unit = include_str!("../../../examples/natron-master.service");
    lab.sh(
        1,
        &format!(
            "ln -s {} /usr/local/bin/natron; mkdir -p /etc/salt; echo '{settings}' >/etc/salt/master",
            program.display()
        ),
    );
    lab.sh(
        1,
        &format!(
            "cat >/etc/systemd/system/natron-master.service <<'END'\n{unit}END\nsystemctl enable --now natron-master"
        ),
    );

    lab.try_sh(1, "/usr/local/bin/natron exec '*' test.ping").exits(2);
    lab.sh(1, "systemctl kill -s KILL natron-master");
    wait_until("systemd restarts it", || lab.try_sh(1, "/usr/local/bin/natron exec '*' test.ping").status == 2);
    assert_eq!(lab.sh(1, "systemctl stop natron-master; systemctl show -P Result natron-master"), "success");
}
