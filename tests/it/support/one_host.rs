//! One lab host and a user who applies states to it, for what cannot be compared with Salt.

use serde_json::Value;

use super::{Lab, Sandbox};

pub struct OneHost {
    pub lab: Lab,
    sandbox: Sandbox,
}

impl OneHost {
    pub fn new(lab: Lab) -> Self {
        Self { sandbox: lab.sandbox(&["minion_opts: {enable_fqdns_grains: false}"]), lab }
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.lab.sh(1, script)
    }

    /// What a function returns, whether or not it succeeds.
    pub fn call(&self, words: &[&str]) -> Value {
        self.sandbox.ssh(&["--out=jsonl", "--", "web1"]).args(words).run().json()["return"].take()
    }

    /// The reports of an SLS file without Jinja, by id.
    #[track_caller]
    pub fn apply(&self, sls: &str, dry_run: bool) -> Value {
        self.sandbox.write("srv/salt/case.sls", format!("#!yaml\n{sls}"));
        let reports = self.call(&["state.apply", "case", if dry_run { "test=True" } else { "test=False" }]);
        let reports = reports.as_object().unwrap_or_else(|| panic!("{reports}")).iter();
        reports.map(|(tag, report)| (tag.split("_|-").nth(1).unwrap(), report.clone())).collect()
    }

    /// A dry run must foresee work, a run do it, and a second run find none. Returns the run's reports.
    #[track_caller]
    pub fn converge(&self, sls: &str) -> Value {
        let [dry, run, again] = [true, false, false].map(|dry_run| self.apply(sls, dry_run));
        let all = |reports: &Value, holds: fn(&Value) -> bool| reports.as_object().unwrap().values().all(holds);
        let is_unchanged = |report: &Value| report["result"] == true && report["changes"] == serde_json::json!({});
        assert!(all(&dry, |report| report["result"] != false) && !all(&dry, is_unchanged), "{dry:#}");
        assert!(all(&run, |report| report["result"] == true) && !all(&run, is_unchanged), "{run:#}");
        assert!(all(&again, is_unchanged), "{again:#}");
        run
    }
}
