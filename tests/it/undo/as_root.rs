//! Undoing what only a real host has, and healing a lock-out.

use rustix::process::Signal;

use crate::support::recorded::CaseFile;
use crate::support::{Cmd, Kind, Lab, Ports, Sandbox, wait_until};

const FIREWALLS: &str = "acl iptables locales nftables";

struct Host {
    lab: Lab,
    files: Sandbox,
}

impl Host {
    fn new(lab: Lab) -> Self {
        Self { files: lab.sandbox(&[]), lab }
    }

    fn sh(&self, script: &str) -> String {
        self.lab.sh(1, script)
    }

    fn apply(&self, sls: &str, flag: &str) -> Cmd {
        self.files.write("srv/salt/a.sls", sls);
        self.files.ssh(&[flag, "web1", "state.apply", "a"])
    }

    fn undo(&self, words: &[&str]) -> Cmd {
        self.files.natron(&["undo", "-c", &self.files.text_path("config"), "web1"]).args(words)
    }

    fn lets_in(&self) -> bool {
        self.files.ssh(&["--deadline=2", "web1", "-r", "true"]).run().status == 0
    }

    /// `facts` is a script that prints all that the states change.
    fn heals(&self, sls: &str, facts: &str) {
        let before = self.sh(facts);
        self.apply(sls, "--confirm=3").run().exits(20).stdout_has("it was not confirmed in time");
        assert_eq!(self.sh(facts), before);

        let waits = "wait: {cmd.run: [name: 'touch /run/reached; sleep 600']}";
        let controller = self.apply(&format!("{sls}\n{waits}"), "--confirm=3").spawn();
        wait_until("the run has locked the host", || self.lab.try_sh(1, "test -e /run/reached").status == 0);
        assert_ne!(self.sh(facts), before);
        assert!(!self.lets_in());
        controller.signal(Signal::KILL);
        wait_until("the host has healed", || self.sh(facts) == before && self.lets_in());
        wait_until("its watchdog has ended", || {
            self.sh("ls /var/cache/natron/undo | grep unconfirmed || true").is_empty()
        });
        self.sh("rm /run/reached");
    }
}

#[test]
fn a_broken_sshd_and_a_removed_key_heal() {
    let host = Host::new(Lab::up(Kind::Systemd, 1));
    host.heals(
        "/etc/ssh/sshd_config: {file.prepend: [text: NoSuchOption yes]}
ssh: {service.running: [watch: [/etc/ssh/sshd_config]]}",
        "cksum /etc/ssh/sshd_config",
    );
    let key = host.sh("cut -d' ' -f2 /root/.ssh/authorized_keys");
    host.heals(&format!("'{key}': {{ssh_auth.absent: [user: root]}}"), "cat /root/.ssh/authorized_keys");

    // As in a reboot: the watchdog is gone, and systemd starts what its target wants.
    host.apply("/srv/made: file.directory", "--undoable").arg("confirm=5").run().success();
    host.sh("pkill -9 -f -- '--await[-]confirmation'; test -d /srv/made
        systemctl daemon-reload; systemctl start multi-user.target");
    wait_until("it has healed", || {
        host.sh("ls /srv /etc/systemd/system/* | grep -e made -e natron || true").is_empty()
    });
}

#[test]
fn a_rule_that_drops_ssh_heals() {
    let host = Host::new(Lab::start(Kind::Isolated, 1, FIREWALLS));
    let rule =
        format!("drop: {{iptables.append: [chain: INPUT, proto: tcp, dport: {}, jump: DROP]}}", host.lab.port(1));
    host.heals(&rule, "iptables -S");
}

#[test]
fn a_systems_settings_come_back() {
    let host = Host::new(Lab::start(Kind::Isolated, 1, FIREWALLS));
    host.sh("useradd -m -G sudo leaver; echo mine >/home/leaver/notes; echo '@daily true' | crontab -u ops -
        mkdir -p /srv/d /mnt/old /mnt/kept /mnt/new; touch /srv/d/f; mount --bind /srv/d /mnt/old; mount -t tmpfs none /mnt/kept
        iptables -N OLD; nft 'add table inet old; add chain inet old c; add rule inet old c counter drop'
        cd /srv; mkdir -p pack/in; echo new >pack/f; tar cf /srv/pack.tar -C pack .");
    let facts =
        "set +e; cd /etc; sort passwd shadow group gshadow subuid subgid; cat hosts fstab sysctl.conf; ls sysctl.d
        getfacl -Rp /srv /home | sort; cat /home/leaver/notes /srv/d/f; crontab -lu ops; crontab -l
        iptables -S; ip6tables -S; nft list table inet old; nft list tables inet; sysctl net.ipv4.ip_default_ttl
        findmnt -rno target,source,options | grep ^/mnt | sort";
    let before = host.sh(facts);
    let sls = "staff2: group.present
ann: {user.present: [groups: [staff2, sudo], password: '$6$a$b']}
AAAA: {ssh_auth.present: [user: ann, enc: ssh-ed25519]}
ops: {user.present: [shell: /bin/sh, uid: 4321, allow_uid_change: true]}
leaver: {user.absent: [purge: true]}
backup: {cron.present: [user: ops]}
tidy: cron.present
db: {host.present: [ip: 192.0.2.1]}
net.ipv4.ip_default_ttl: {sysctl.present: [value: 99]}
OLD: iptables.chain_absent
policy: {iptables.set_policy: [chain: FORWARD, policy: DROP]}
six: {iptables.append: [family: ipv6, chain: FORWARD, jump: DROP]}
old: {nftables.table_absent: [family: inet]}
new: {nftables.table_present: [family: inet]}
/mnt/old: mount.unmounted
/mnt/kept: {mount.mounted: [device: none, fstype: tmpfs, opts: noexec, persist: false]}
/mnt/new: {mount.mounted: [device: none, fstype: tmpfs]}
/srv/d: {acl.present: [acl_type: user, acl_name: ann, perms: rwx, recurse: true]}
unpacked: {archive.extracted: [name: /srv/d, source: /srv/pack.tar, enforce_toplevel: false, overwrite: true]}";
    host.apply(sls, "--undoable").run().success();
    // Another's rows in the same files stay.
    host.sh("useradd -r -M later");
    let changed = host.sh(facts);
    host.undo(&["test=True"]).run().success().lacks("$6$");
    assert_eq!(host.sh(facts), changed);
    host.undo(&[]).run().success();
    host.sh("userdel later");
    assert_eq!(host.sh(facts), before);
}

#[test]
fn services_come_back_and_read_their_old_files() {
    let host = Host::new(Lab::up(Kind::Systemd, 1));
    host.sh(r"echo old >/srv/conf; for name in app idle gone; do
          printf '[Service]\nExecStart=sh -c \42cp /srv/conf /run/%s; exec sleep 1d\42\n[Install]\nWantedBy=multi-user.target\n' $name \
            >/etc/systemd/system/$name.service
        done; systemctl -q enable --now app gone");
    let facts = "for name in app idle gone; do systemctl is-active $name; systemctl is-enabled $name; done || true; cat /run/app /run/gone";
    let before = host.sh(&format!("set +e; {facts}"));
    let sls = "/srv/conf: {file.managed: [contents: new]}
app: {service.running: [watch: [/srv/conf]]}
idle: {service.running: [enable: true]}
gone: {service.dead: [enable: false]}";
    host.apply(sls, "--undoable").run().success();
    wait_until("the service has read its new file", || host.sh("cat /run/app") == "new");
    host.undo(&[]).run().success();
    wait_until("all is as before", || host.sh(&format!("set +e; {facts}")) == before);
}

#[test]
fn packages_come_back_as_far_as_they_are_on_offer() {
    let (host, port) = (Host::new(Lab::up(Kind::Debian, 1)), Ports::reserve(1));
    let setup = &CaseFile::named("tests/it/hosts", "pkg-apt").sections["setup"];
    host.sh(&format!("umask 022\n{}", setup.replace("@PORT@", &port.first().to_string())));
    host.sh("apt-get -qq update; dpkg -i /srv/files/t-file_1.0.deb");
    let installed = || host.sh("dpkg -l 't-*' | awk '/^.i/ {print $1, $2, $3}' | xargs");
    let before = installed();
    let sls = "t-d: {pkg.installed: [version: '3.0', hold: true]}\nt-e: pkg.removed\nt-app: pkg.installed";
    host.apply(sls, "--undoable").run().success();
    host.undo(&[]).run().success().stdout_has("own scripts did stays").stdout_has("/etc/t-app.conf");
    assert_eq!(installed(), before);

    host.apply("t-file: pkg.removed", "--undoable").arg("test=True").run().stdout_has("no longer on offer: t-file");
    host.apply("t-file: pkg.removed\nt-lib: pkg.installed", "--undoable").run().success();
    host.sh("apt-get -qq install --no-install-recommends t-app");
    host.undo(&[]).run().exits(20).stdout_has("version 1.0 is no longer on offer").stdout_has("t-app depends on t-lib");
    assert!(installed().contains("t-app"));
}

#[test]
fn dnf_and_firewalld_come_back() {
    let packages = "t-a: pkg.installed\nt-d: {pkg.installed: [version: 3.0-1]}";
    let zone = "dmz: {firewalld.present: [ports: [81/tcp]]}\napp: {firewalld.service: [ports: [9000/tcp]]}";
    for (case, kind, sls, facts) in [
        ("pkg-dnf", Kind::Debian, packages, "rpm -qa 't-*'"),
        ("firewalld-ipset", Kind::Isolated, zone, "firewall-cmd --zone=dmz --list-all; cat /etc/firewalld/*/*.xml"),
    ] {
        let case = CaseFile::named("tests/it/hosts", case);
        let programs: Vec<_> = case.lines("host").flat_map(str::split_whitespace).skip(1).collect();
        let host = Host::new(Lab::start(kind, 1, &programs.join(" ")));
        host.sh(&case.sections["setup"]);
        let before = host.sh(facts);
        host.apply(sls, "--undoable").run().success();
        assert_ne!(host.sh(facts), before);
        host.undo(&[]).run().success();
        assert_eq!(host.sh(facts), before);
    }
}
