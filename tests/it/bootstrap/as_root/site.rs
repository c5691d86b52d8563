//! A master, some lab hosts, and the user who joins them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::Value;

use crate::support::{Cleanup, Cmd, Lab, Master, Output, Sandbox, wait_until};

pub const PROGRAM: &str = "/usr/local/bin/natron-minion";
pub const STATUS: &str = "/var/cache/salt/minion/natron/status.json";

/// For the tests that need not stop a master. Each uses ids of its own.
pub fn shared_master() -> &'static Master {
    static SHARED: OnceLock<(Master, Cleanup)> = OnceLock::new();
    let start = || {
        // A job is lost if one test's --remove rotates the key while another's minion is still fetching the last one.
        let master = Master::builder(Master::V3008).setting("rotate_aes_key: false").start();
        let tidy = Cleanup::new(&["sh", "-c", r#"sleep 1; rm -rf "$0""#, &master.files.text_path("")]);
        (master, tidy)
    };
    &SHARED.get_or_init(start).0
}

/// A roster's host.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub id: &'a str,
    pub lab: &'a Lab,
    pub number: u16,
}

impl Host<'_> {
    #[track_caller]
    pub fn sh(self, script: &str) -> String {
        self.lab.sh(self.number, script)
    }

    pub fn entry(self, changes: &[&str]) -> String {
        self.lab.entry(self.id, self.number, changes)
    }

    pub fn status(self) -> Value {
        serde_json::from_str(&self.sh(&format!("cat {STATUS} 2>/dev/null || echo null"))).unwrap()
    }

    #[track_caller]
    pub fn wait_until_connected(self, port: u16) {
        let is_connected = |master: &Value| master["state"] == "connected" && master["port"] == port;
        wait_until(&format!("{} signs in", self.id), || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.status()["masters"].as_array().is_some_and(|masters| masters.iter().any(is_connected))
        });
    }

    /// Empty if it has none.
    pub fn public_key(self) -> String {
        self.sh("cd /etc/salt/pki/minion 2>/dev/null && [ -s minion.pem ] && cat minion.pub || true")
    }

    /// Every path where bootstrap or the minion might write, with the checksums of the settings.
    pub fn disk(self) -> String {
        self.sh(r#"for d in /etc /usr/local /opt /var; do find "$d" 2>/dev/null || true; done |
            grep -vE '^/var/(log/(journal|.tmp|lastlog)|lib/(systemd|sudo)|tmp/systemd|cache/.*/serials.json)' | sort
            find /etc -type f | sort | xargs md5sum"#)
    }

    /// The processes that run the installed program.
    pub fn minions(self) -> String {
        self.sh(&format!("grep -ls '^{PROGRAM}' /proc/[0-9]*/cmdline || true"))
    }

    #[track_caller]
    pub fn assert_disk_is(self, before: &str) {
        let now = self.disk();
        let only_in = |one: &str, other: &str| -> Vec<String> {
            let other: std::collections::HashSet<_> = other.lines().collect();
            one.lines().filter(|line| !other.contains(line)).map(String::from).collect()
        };
        assert_eq!((only_in(&now, before), only_in(before, &now)), (vec![], vec![]), "{}: (new, gone)", self.id);
    }
}

/// The machine on which bootstrap is typed.
pub struct User(pub Sandbox);

impl User {
    pub fn new(hosts: &[Host]) -> Self {
        let sandbox = Sandbox::new();
        hosts.iter().for_each(|host| sandbox.trust(&host.lab.known_hosts()));
        sandbox.roster(hosts.iter().map(|host| host.entry(&[])).collect::<String>());
        Self(sandbox)
    }

    /// `natron bootstrap` with this master's configuration and our roster.
    pub fn command(&self, master: &Master, args: &[&str]) -> Cmd {
        let command = self
            .0
            .natron(&["bootstrap", "--out=json", "--static", "-l", "warning", "-c"])
            .arg(master.files.path("config"));
        command.arg("--roster-file").arg(self.0.path("config/roster")).args(args)
    }

    pub fn bootstrap(&self, master: &Master, args: &[&str]) -> Output {
        self.command(master, &["--master=127.0.0.1"]).args(args).run()
    }
}

#[track_caller]
pub fn changes(output: &Output, id: &str) -> Vec<String> {
    let result = &output.json()[id];
    let list = result.get("changes").or(result.get("planned")).unwrap_or_else(|| panic!("{output}"));
    serde_json::from_value(list.clone()).unwrap()
}

/// The id's key in one of the master's folders; empty if there is none.
pub fn key_in(master: &Master, folder: &str, id: &str) -> String {
    std::fs::read_to_string(master.pki(folder).join(id)).unwrap_or_default().trim_end().to_owned()
}

#[track_caller]
pub fn assert_never_pending(master: &Master, id: &str) {
    assert!(!master.log().contains(&format!("New public key for {id} placed in pending")), "{id} was pending");
}

/// What `salt` gets from these minions.
#[track_caller]
pub fn ask(master: &Master, ids: &[&str], job: &[&str]) -> Value {
    master.salt(&["--out=json", "--static", "--timeout=60", "-L", &ids.join(",")]).args(job).run().success().json()
}

#[track_caller]
pub fn assert_all_answer(master: &Master, hosts: &[Host]) {
    let names: BTreeMap<_, _> = hosts.iter().map(|host| (host.id, host.lab.hostname(host.number))).collect();
    let ids: Vec<_> = names.keys().copied().collect();
    assert_eq!(ask(master, &ids, &["cmd.run", "hostname"]), serde_json::json!(names));
}
