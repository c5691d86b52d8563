//! What bootstrap refuses to replace, and how it fails.

use std::fs;

use super::site::*;
use crate::support::{Kind, Lab, Master, Ports, SigningKey};

#[test]
fn other_keys_give_way_only_to_force() {
    let (master, lab) = (shared_master(), Lab::up(Kind::BusyBox, 1));
    let (host, other) = (Host { id: "contested", lab: &lab, number: 1 }, SigningKey::generate().public_pem);
    let user = User::new(&[host]);
    let plant = |folder| fs::write(master.pki(folder).join(host.id), &other).unwrap();
    let refused =
        |args: &[&str], cause| user.bootstrap(master, args).exits(20).stderr_has("conflict").stdout_has(cause);

    plant("minions");
    refused(&["*"], "has accepted another key for contested");
    refused(&["*", "--test"], "has accepted another key for contested");
    user.bootstrap(master, &["*", "--remove"]).success().stderr_has("so it stays");
    assert_eq!((key_in(master, "minions", host.id).as_str(), host.public_key().as_str()), (other.trim_end(), ""));
    user.bootstrap(master, &["*", "--force"]).success().stdout_has("delete the master's other accepted key");
    assert_eq!(key_in(master, "minions", host.id), host.public_key());

    fs::rename(master.pki("minions/contested"), master.pki("minions_rejected/contested")).unwrap();
    refused(&["*"], "has rejected the id contested");
    user.bootstrap(master, &["*", "--force"]).success();
    plant("minions_pre");
    user.bootstrap(master, &["*"]).success().stdout_has("delete the master's other pending key");
    assert_eq!(key_in(master, "minions_pre", host.id) + &key_in(master, "minions_rejected", host.id), "");

    host.sh(&format!("echo '{other}' >/etc/salt/pki/minion/minion_master.pub"));
    refused(&["*"], "trusts another master's key");
    user.bootstrap(master, &["*", "--force"]).success();
    assert_all_answer(master, &[host]);

    user.0.roster(Host { id: "renamed", ..host }.entry(&[]));
    refused(&["*", "--force"], "was bootstrapped as contested");
    refused(&["*", "--remove"], "was bootstrapped as contested");
    host.sh("sed -i 's/^version: 1/version: 2/' /var/lib/natron/bootstrap.yml");
    user.bootstrap(master, &["*", "--remove", "--force"]).exits(20).stdout_has("written by a newer natron");
    host.sh("sed -i 's/^version: 2/version: 1/' /var/lib/natron/bootstrap.yml; echo 'mine: 1' >/etc/salt/grains");
    user.bootstrap(master, &["*", "--remove", "--force"]).success();
    assert_eq!(key_in(master, "minions", host.id), "");
    assert_eq!(host.sh("find /etc/salt"), "/etc/salt\n/etc/salt/grains");
}

#[test]
fn a_failure_names_its_cause_and_leaves_things_as_they_were() {
    let (master, lab, closed) = (shared_master(), Lab::up(Kind::NoPython, 1), Ports::reserve(1));
    let host = Host { id: "unlucky", lab: &lab, number: 1 };
    let (user, bare) = (User::new(&[host]), host.disk());
    let assert_untouched = || {
        host.assert_disk_is(&bare);
        assert_eq!((key_in(master, "minions", host.id), host.minions()), (String::new(), String::new()));
    };

    let nowhere = format!("127.0.0.1:{}", closed.first());
    let output = user.command(master, &["*", "-w", "--master", &nowhere]).run().exits(20);
    output.stdout_has(&format!("cannot reach the master at {nowhere}: Connection refused"));
    user.0.roster(host.entry(&["user: deploy"]));
    user.bootstrap(master, &["*", "-w"]).exits(20).stdout_has("needs root").stderr_has("--sudo");
    let distrustful = host.entry(&["minion_opts: {master_finger: 'aa:bb'}"]);
    user.0.roster(&distrustful);
    user.bootstrap(master, &["*", "-w"]).exits(20).stdout_has("master_finger").stdout_has("the changes were undone");
    assert_untouched();

    // It is there, but speaks another protocol.
    user.0.roster(host.entry(&[]));
    let sshd = format!("127.0.0.1:{}", lab.port(1));
    let output = user.command(master, &["*", "-w", "--sign-in-timeout=1", "--master", &sshd]).run().exits(20);
    output.stdout_has("did not sign in within 1s");
    assert_untouched();

    host.sh("mkdir -p /etc/salt/minion.d; echo 'id: other' >/etc/salt/minion.d/zzz.conf");
    user.bootstrap(master, &["*", "-w"]).exits(20).stdout_has("overrides `id`, in /etc/salt/minion.d/zzz.conf:1");
    host.sh("rm /etc/salt/minion.d/zzz.conf; rmdir /etc/salt/minion.d /etc/salt");
    assert_untouched();

    user.0.roster(host.entry(&["user: ops", "-priv", &format!("passwd: {}", lab.password()), "sudo: true"]));
    host.sh("echo 'Defaults requiretty' >/etc/sudoers.d/tty");
    user.bootstrap(master, &["-G", "os:Fedora"]).exits(2);
    assert_eq!(host.public_key(), "");
    user.bootstrap(master, &["-G", "os:Debian"]).success();
    let working = host.disk();
    user.0.roster(&distrustful);
    user.bootstrap(master, &["*"]).exits(20).stdout_has("the changes were undone");
    host.wait_until_connected(master.ret_port());
    host.assert_disk_is(&working);
    assert_all_answer(master, &[host]);
    assert_never_pending(master, host.id);
}

#[test]
fn a_key_that_the_running_master_cannot_see_is_no_success() {
    let (master, lab) = (shared_master(), Lab::up(Kind::BusyBox, 1));
    let host = Host { id: "elsewhere", lab: &lab, number: 1 };
    // The same master's public key, in a folder that the running master does not look at.
    let copy = Master::builder(Master::V3008).stopped();
    copy.files.write(&format!("{}/master.pub", Master::PKI), master.public_pem());
    let address = format!("--master=localhost:{}", master.ret_port());
    let output = User::new(&[host]).command(&copy, &["*", &address]).run().exits(20);
    output.stdout_has("was not let in").stderr_has("-c must name the configuration of the master");
    assert_eq!(key_in(&copy, "minions", host.id), "");
    master.wait_for_log("New public key for elsewhere placed in pending");
}
