//! OpenRC and SysV, with Debian's own programs.

use super::life::{a_rerun_changes_nothing, an_upgrade_keeps_the_key, jobs_outlive_a_restart};
use super::site::*;
use crate::support::{Kind, Lab};

#[test]
fn openrc_and_sysv_run_the_minion() {
    let (master, with_openrc, plain) =
        (shared_master(), Lab::start(Kind::NoPython, 1, "openrc"), Lab::up(Kind::NoPython, 1));
    let hosts = [Host { id: "openrc", lab: &with_openrc, number: 1 }, Host { id: "sysv", lab: &plain, number: 1 }];
    let ([openrc, sysv], user) = (hosts, User::new(&hosts));
    // The lab has started sshd itself, and needs no other service.
    openrc.sh("rm /etc/runlevels/*/*; mkdir -p /run/openrc; touch /run/openrc/softlevel; openrc default");
    let bare = hosts.map(Host::disk);

    let done = user.bootstrap(master, &["*"]).success().stderr_has("sysv: no service manager will start the minion");
    hosts.iter().for_each(|host| assert_eq!(done.json()[host.id]["service"], host.id));
    a_rerun_changes_nothing(&user, master, &hosts);
    an_upgrade_keeps_the_key(&user, master, &hosts);
    jobs_outlive_a_restart(master, &hosts, ["rc-service natron-minion restart", "service natron-minion restart"]);

    // What init would do at boot.
    openrc.sh("rc-service natron-minion stop; openrc default");
    sysv.sh("/etc/rc0.d/K??natron-minion stop; ! service natron-minion status; /etc/rc2.d/S??natron-minion start");
    hosts.iter().for_each(|host| host.wait_until_connected(master.ret_port()));

    openrc.sh("rc-update del natron-minion default");
    sysv.sh("update-rc.d natron-minion disable");
    hosts.iter().for_each(|host| drop(host.sh(&format!("kill -9 {}", host.status()["pid"]))));
    let mended = user.bootstrap(master, &["*"]).success();
    hosts
        .iter()
        .for_each(|host| assert_eq!(changes(&mended, host.id), ["enable natron-minion", "start natron-minion"]));

    user.bootstrap(master, &["*", "--remove"]).success();
    for (host, bare) in hosts.iter().zip(&bare) {
        host.assert_disk_is(bare);
        assert_eq!(host.minions(), "");
    }
}
