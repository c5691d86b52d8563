//! Throwaway hosts from `tools/lab`, each with its own disk, users and processes. They need root.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::system::{Cleanup, is_root, project_path, stdout_of};
use super::{Cmd, Output, Ports, Salt, Sandbox, roster_entry};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// OpenSSH, sudo, apt, Python.
    Debian,
    NoPython,
    /// Debian, booted.
    Systemd,
    /// Debian with a network of its own, whose firewall and `net.*` sysctls may be changed.
    Isolated,
    /// Debian 13, also with sudo-rs, doas, and slapd and sssd, which are not started.
    Trixie,
    /// BusyBox and Dropbear only, and no login but root.
    BusyBox,
}

impl Kind {
    /// Those that differ in their programs.
    pub const ALL: [Self; 4] = [Self::Debian, Self::NoPython, Self::Systemd, Self::BusyBox];
}

/// Hosts numbered from 1, taken down on drop. Logins: root (key), deploy (key, free sudo), ops (password, sudo asks).
pub struct Lab {
    _down: Cleanup,
    name: String,
    folder: PathBuf,
    ports: Ports,
    count: u16,
}

impl Lab {
    #[track_caller]
    pub fn up(kind: Kind, count: u16) -> Self {
        Self::start(kind, count, "")
    }

    /// Debian hosts that also have tcsh and fish.
    #[track_caller]
    pub fn with_shells(count: u16) -> Self {
        Self::start(Kind::Debian, count, "tcsh fish")
    }

    /// `packages` are Debian's, separated by spaces. Each set is downloaded once: name it in `tools/test` too.
    #[track_caller]
    pub fn start(kind: Kind, count: u16, packages: &str) -> Self {
        Self::start_with(kind, count, packages, "")
    }

    /// Hosts that can run this Salt's programs, from the same paths.
    #[track_caller]
    pub fn with_salt(kind: Kind, count: u16, salt: &Salt) -> Self {
        Self::start_with(kind, count, "", &salt.folders())
    }

    /// `shown` are folders of this machine, separated by colons, that the hosts can read at the same paths.
    #[track_caller]
    pub fn start_with(kind: Kind, count: u16, packages: &str, shown: &str) -> Self {
        assert!(is_root(), "lab hosts need root: run `sudo tools/test`, or leave these out with `--skip as_root`");
        let ports = Ports::reserve(count);
        // Names are letters only. Spelling the reserved port makes this one unique on the machine.
        let letters =
            ports.first().to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect::<String>();
        let name = format!("test{letters}");
        let down = Cleanup::new(&[script().to_str().unwrap(), "down", &name]);
        let mut up = Command::new(script());
        up.args(["up", &name, &count.to_string(), &(ports.first() - 1).to_string()]);
        up.env("LAB_PACKAGES", packages).env("LAB_BIND", shown);
        let folder = stdout_of(up.arg(format!("{kind:?}").to_lowercase())).into();
        Self { _down: down, name, folder, ports, count }
    }

    pub fn port(&self, host: u16) -> u16 {
        assert!((1..=self.count).contains(&host), "this lab's hosts are 1 to {}", self.count);
        self.ports.first() + host - 1
    }

    /// What `hostname` prints there.
    pub fn hostname(&self, host: u16) -> String {
        format!("{}{host}", self.name)
    }

    /// The private key of root and deploy.
    pub fn key(&self) -> PathBuf {
        self.folder.join("key")
    }

    /// The password of ops.
    pub fn password(&self) -> String {
        self.read("password").trim_end().to_owned()
    }

    /// A known_hosts line for each host. They share one host key.
    pub fn known_hosts(&self) -> String {
        self.read("known_hosts")
    }

    /// The SSH server's log; on a systemd host, the console.
    pub fn log(&self, host: u16) -> String {
        self.read(&format!("{host}/log"))
    }

    /// Runs a script as root inside a host, not through SSH. It must succeed; returns stdout less trailing space.
    #[track_caller]
    pub fn sh(&self, host: u16, script: &str) -> String {
        self.try_sh(host, &format!("set -e\n{script}")).success().stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn try_sh(&self, host: u16, script: &str) -> Output {
        self.command("sh", host).args(["sh", "-c", script]).run()
    }

    /// Restarts a host's OpenSSH with these sshd_config lines, in place of those of the last call.
    #[track_caller]
    pub fn restart_sshd(&self, host: u16, settings: &[&str]) {
        self.command("sshd", host).args(settings).run().success();
    }

    /// A roster entry with `host`, `port`, `user` (root) and `priv`; see `roster_entry` for `changes`.
    pub fn entry(&self, id: &str, host: u16, changes: &[&str]) -> String {
        let (port, key) = (format!("port: {}", self.port(host)), format!("priv: {}", self.key().display()));
        roster_entry(id, &["host: 127.0.0.1".into(), port, "user: root".into(), key], changes)
    }

    /// A user's machine that trusts these hosts and has them in its roster as `web1`, `web2`, ...
    pub fn sandbox(&self, changes: &[&str]) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.trust(&self.known_hosts());
        sandbox.roster((1..=self.count).map(|i| self.entry(&format!("web{i}"), i, changes)).collect::<String>());
        sandbox
    }

    fn command(&self, verb: &str, host: u16) -> Cmd {
        let lab = Cmd::new(script()).env("PATH", "/usr/bin:/bin").env("LAB_HOME", self.folder.parent().unwrap());
        lab.args([verb, &self.name, &host.to_string()])
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(file)).unwrap()).into_owned()
    }
}

fn script() -> PathBuf {
    project_path("tools/lab")
}
