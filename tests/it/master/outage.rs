//! A master of either kind, and a job during which something is killed.

use super::*;
use crate::support::wait_until;

pub struct Top {
    pub master: Master,
    kind: &'static str,
}

impl Top {
    /// It accepts every key.
    pub fn start(kind: &'static str, settings: &str) -> Self {
        let builder = Master::builder(if kind == NATRON { Master::V3008 } else { kind });
        let master = builder.setting(&format!("auto_accept: true\ngather_job_timeout: 2\n{settings}")).stopped();
        let events =
            format!("event_return: rawfile_json\nrawfile_json.filename: {}\n", master.files.text_path("events"));
        master.files.append("config/master.d/test.conf", if kind == NATRON { &events } else { "" });
        let mut top = Self { master, kind };
        top.start_again();
        top
    }

    pub fn start_again(&mut self) {
        if self.kind == NATRON { self.master.start_natron() } else { self.master.start_again() }
    }

    /// `natron exec` or `salt`.
    fn command(&self, args: &[&str]) -> Cmd {
        if self.kind == NATRON { self.master.natron("exec", args) } else { self.master.salt(args) }
    }

    pub fn exec(&self, args: &[&str]) -> Cmd {
        self.command(&["--out=json", "--static"]).args(args)
    }

    #[track_caller]
    pub fn ask(&self, args: &[&str]) -> Value {
        self.exec(&["-t30"]).args(args).run().success().json()
    }

    /// Until these, and perhaps others, answer a ping to all. `logs` are shown if they never do.
    #[track_caller]
    pub fn wait_for(&self, ids: &[&str], logs: impl Fn() -> String) {
        let ping = || self.exec(&["-t2", "*", "test.ping"]).run();
        let has_all =
            |stdout: &str| serde_json::from_str::<Value>(stdout).is_ok_and(|all| ids.iter().all(|id| all[*id] == true));
        assert!(eventually(|| has_all(&ping().stdout)), "{}\n{}\n{}", ping(), self.master.log(), logs());
    }

    /// How often it has taken that minion's return.
    fn returns(&self, jid: &str, id: &str) -> usize {
        if self.kind != NATRON {
            return self.master.log().matches(&format!("Got return from {id} for job {jid}")).count();
        }
        let events = fs::read_to_string(self.master.files.path("events")).unwrap_or_default();
        events.lines().filter(|line| line.contains(&format!("\"salt/job/{jid}/ret/{id}\""))).count()
    }

    /// `outage` gets a function that lets the job end. Each minion must then have run it once, and returned once.
    #[track_caller]
    pub fn outlast(&mut self, ids: &[&str], logs: impl Fn() -> String, outage: impl FnOnce(&mut Self, &dyn Fn())) {
        let marks = Sandbox::new();
        let [began, go, ended] = ["began", "go", "ended"].map(|name| marks.text_path(name));
        let script = format!("echo >>{began}; until [ -e {go} ]; do sleep 0.1; done; echo >>{ended}");
        let said = self.command(&["--async", "-L", &ids.join(","), "cmd.shell", &script]).run().success().stdout;
        let jid = said.split_whitespace().last().unwrap();
        let count = |file| fs::read(file).unwrap_or_default().len();
        assert!(eventually(|| count(&began) == ids.len()), "{}\n{}", self.master.log(), logs());
        outage(self, &|| {
            fs::write(&go, "").unwrap();
            wait_until("the job ends", || count(&ended) == ids.len());
        });
        let has_all = eventually(|| ids.iter().all(|id| self.returns(jid, id) > 0));
        assert!(has_all, "job {jid}\n{}\n{}", self.master.log(), logs());
        self.wait_for(ids, logs);
        assert_eq!(Vec::from_iter(ids.iter().map(|id| self.returns(jid, id))), vec![1; ids.len()]);
        assert_eq!(count(&began), ids.len());
    }

    /// The outage in which this master itself is killed.
    pub fn is_killed(&mut self, end_job: &dyn Fn()) {
        self.master.stop();
        end_job();
        self.start_again();
    }
}

/// The end of one of the logs in a sandbox.
pub fn log_of(files: &Sandbox, name: &str) -> String {
    let log = fs::read_to_string(files.path(&format!("root/var/log/salt/{name}"))).unwrap_or_default();
    let lines: Vec<_> = log.lines().collect();
    format!("--- {name}\n{}\n", lines[lines.len().saturating_sub(30)..].join("\n"))
}
