//! An undo's results, in the shape of a state run's.

use std::time::Instant;

use crate::base::{Map, Value, map};
use crate::engine::Outcome;
use crate::engine::undo::TAG;
use crate::host::Observer;

pub struct Reports {
    pub all: Map,
    since: Instant,
}

impl Reports {
    pub fn new() -> Self {
        Self { all: Map::new(), since: Instant::now() }
    }

    /// `label` is that of the state whose work this is about.
    pub fn add(&mut self, label: &Map, kind: &str, name: &str, outcome: Outcome) {
        let field = |key| label.get(key).cloned().unwrap_or_default();
        let mut report = map! {
            "name" => name, "changes" => outcome.changes, "result" => outcome.result, "comment" => outcome.comment,
            "__sls__" => field("sls"), "__run_num__" => self.all.len(), "start_time" => Observer.time_of_day(),
            "duration" => self.since.elapsed().as_micros() as f64 / 1000.0, "__id__" => field("id"),
        };
        report.extend(outcome.extra);
        let tag = |name: &str| Value::from(format!("{TAG}{}_|-{name}_|-{kind}", field("id")));
        let is_taken = self.all.contains_key(&tag(name));
        let tag = if is_taken { tag(&format!("{name} ({})", self.all.len())) } else { tag(name) };
        self.all.insert(tag, report.into());
        self.since = Instant::now();
    }
}

pub fn has_failure(reports: &Map) -> bool {
    reports.values().any(|report| report.get("result") == Some(&false.into()))
}
