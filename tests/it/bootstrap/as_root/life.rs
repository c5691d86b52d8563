//! From a bare host to a minion that goes on answering, and back.

use std::thread;
use std::time::Duration;

use rustix::fs::inotify;
use serde_json::json;

use super::site::*;
use crate::support::{Kind, Lab, Master, SigningKey, wait_until};

const IDLE: Duration = Duration::from_secs(120);

/// One test, so that all hosts and releases share the idle minutes.
#[test]
fn minions_of_both_salt_releases_answer_through_restarts_rotation_and_silence() {
    let (systemd, busybox) = (Lab::up(Kind::Systemd, 2), Lab::up(Kind::BusyBox, 2));
    thread::scope(|scope| {
        for (number, release) in [(1, Master::V3008), (2, Master::V3006)] {
            let hosts = [Host { id: "booted", lab: &systemd, number }, Host { id: "small", lab: &busybox, number }];
            scope.spawn(move || live(Master::start(release), hosts));
        }
    });
}

fn live(mut master: Master, hosts: [Host; 2]) {
    let ([booted, small], user) = (hosts, User::new(&hosts));
    booted.sh("rm /usr/bin/python3*");
    let extras = ["user: deploy", "sudo: true", "grains: {role: web, floor: '007'}", "minion_opts: {tier: 'no'}"];
    user.0.roster(booted.entry(&extras) + &small.entry(&[]));
    let bare = hosts.map(Host::disk);

    let plan = user.bootstrap(&master, &["*", "--test"]).success();
    hosts.iter().zip(&bare).for_each(|(host, bare)| host.assert_disk_is(bare));
    assert_eq!(key_in(&master, "minions", "small"), "");

    let done = user.bootstrap(&master, &["*"]).success().stderr_has("small: no service manager will start the minion");
    assert_all_answer(&master, &hosts);
    assert!(!done.stderr.contains("booted"), "{done}");
    for (host, service) in hosts.iter().zip(["systemd", "detached"]) {
        assert_eq!(changes(&done, host.id), changes(&plan, host.id));
        assert_eq!(done.json()[host.id]["service"], service);
        assert_eq!(key_in(&master, "minions", host.id), host.public_key());
        assert_eq!(
            host.sh("cd /etc/salt; grep -rl PRIVATE . | xargs stat -c '%n %a %u'"),
            "./pki/minion/minion.pem 400 0"
        );
    }
    let finger = "import salt.utils.crypt as c, sys; print(c.pem_finger(sys.argv[1]))";
    let finger = master.salt.program("python", &master.files).args(["-c", finger]).arg(master.pki("minions/small"));
    assert_eq!(done.json()["small"]["fingerprint"], finger.run().success().stdout.trim());
    assert_eq!(
        ask(&master, &["booted"], &["grains.item", "role", "floor"])["booted"],
        json!({"role": "web", "floor": "007"})
    );
    booted.sh("grep -x \"tier: 'no'\" /etc/salt/minion.d/*.conf; systemctl is-enabled natron-minion");

    a_rerun_changes_nothing(&user, &master, &hosts);
    master.rotate_aes_key();
    assert_all_answer(&master, &hosts);
    master.restart();
    hosts.iter().for_each(|host| host.wait_until_connected(master.ret_port()));
    assert_all_answer(&master, &hosts);
    jobs_outlive_a_restart(&master, &hosts, ["systemctl restart natron-minion", "/etc/init.d/natron-minion restart"]);
    an_upgrade_keeps_the_key(&user, &master, &hosts);
    thread::sleep(IDLE);
    assert_all_answer(&master, &hosts);

    user.bootstrap(&master, &["*", "--remove", "--test"]).success().stdout_has("delete the key on the master");
    assert_eq!(key_in(&master, "minions", "small"), small.public_key());
    let deletions = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&deletions, master.files.path(Master::CACHE), inotify::WatchFlags::DELETE).unwrap();
    user.bootstrap(&master, &["*", "--remove"]).success();
    master.wait_for_rotation();
    let again = user.bootstrap(&master, &["*", "--remove"]).success();
    for (host, bare) in hosts.iter().zip(&bare) {
        host.assert_disk_is(bare);
        assert_eq!((host.minions(), key_in(&master, "minions", host.id)), (String::new(), String::new()));
        assert_eq!(changes(&again, host.id), [""; 0]);
        assert_never_pending(&master, host.id);
    }
    // A master deletes the request only when it obeys it.
    let mut events = [0; 4096];
    let length = rustix::io::read(&deletions, &mut events).unwrap();
    assert!(memchr::memmem::find(&events[..length], b".dfn\0").is_some());
}

pub fn a_rerun_changes_nothing(user: &User, master: &Master, hosts: &[Host]) {
    let files = format!("find /etc/salt /var/lib/natron {PROGRAM} -type f | sort | xargs stat -c '%n %i %Y'");
    let state = || hosts.iter().map(|host| (host.sh(&files), host.status()["pid"].clone())).collect::<Vec<_>>();
    let before = state();
    let output = user.bootstrap(master, &["*"]).success();
    hosts.iter().for_each(|host| assert_eq!(changes(&output, host.id), [""; 0]));
    assert_eq!(state(), before);
}

pub fn jobs_outlive_a_restart<const N: usize>(master: &Master, hosts: &[Host; N], restarts: [&str; N]) {
    let ids = hosts.map(|host| host.id).join(",");
    let job = "cd /tmp; touch begun; until rm go; do sleep 0.1; done; rm begun";
    master.salt(&["--async", "-L", &ids, "cmd.run", job]).run().success();
    for (host, restart) in hosts.iter().zip(restarts) {
        wait_until("the job begins", || host.sh("ls /tmp").contains("begun"));
        let old = host.status()["pid"].clone();
        host.sh(restart);
        host.wait_until_connected(master.ret_port());
        assert_ne!(host.status()["pid"], old);
        host.sh("touch /tmp/go");
        wait_until("the job ends", || !host.sh("ls /tmp").contains("begun"));
    }
    assert_all_answer(master, hosts);
}

pub fn an_upgrade_keeps_the_key(user: &User, master: &Master, hosts: &[Host]) {
    let make_older = format!("cp -p {PROGRAM} /older; echo >>/older; mv /older {PROGRAM}");
    let before: Vec<_> = hosts.iter().map(|host| (host.sh(&make_older), host.public_key(), host.status())).collect();
    let output = user.bootstrap(master, &["*"]).success();
    for (host, (_, key, status)) in hosts.iter().zip(before) {
        assert_eq!(changes(&output, host.id), [&format!("replace {PROGRAM}"), "restart natron-minion"]);
        assert_eq!(host.public_key(), key);
        assert_ne!(host.status()["pid"], status["pid"]);
        host.sh(&format!("! grep -s natron /proc/{}/cmdline", status["pid"]));
    }
}

#[test]
fn a_minion_fails_over_between_masters_with_one_signing_key() {
    let (signing, lab) = (SigningKey::generate(), Lab::up(Kind::BusyBox, 1));
    let [mut first, second] = thread::scope(|scope| {
        let start = |release| {
            let builder = Master::builder(release).signing_key(&signing);
            scope.spawn(|| builder.start())
        };
        [Master::V3008, Master::V3006].map(start).map(|starting| starting.join().unwrap())
    });
    let host = Host { id: "web1", lab: &lab, number: 1 };
    let user = User::new(&[host]);
    user.0.roster(host.entry(&["minion_opts: {master_alive_interval: 1, master_port: 1}"]));
    let masters = [&first, &second].map(|master| format!("--master=127.0.0.1:{}", master.ret_port()));
    let bootstrap = |master: &Master| user.command(master, &["web1"]).args(&masters).run();

    bootstrap(&first).exits(20).stdout_has(&format!("port {}: it has not accepted the key", second.ret_port()));
    assert_all_answer(&first, &[host]);
    assert_eq!(host.sh("cat /etc/salt/pki/minion/master_sign.pub"), signing.public_pem.trim_end());
    assert_eq!(host.sh("grep -rl PRIVATE /etc/salt"), "/etc/salt/pki/minion/minion.pem");
    assert_eq!(
        changes(&bootstrap(&second).success(), "web1"),
        ["accept the key on the master", "restart natron-minion"]
    );

    first.stop();
    host.wait_until_connected(second.ret_port());
    assert_all_answer(&second, &[host]);
    let pid = host.status()["pid"].clone();
    bootstrap(&first).exits(20).stdout_has(&format!("port {}: Connection refused", first.ret_port()));
    assert_eq!(host.status()["pid"], pid);
    assert_never_pending(&first, "web1");
}
