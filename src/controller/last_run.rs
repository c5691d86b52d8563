//! Remembers which hosts failed in the last run on a roster, for `--retry-failed`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Visit, store};
use crate::job::HostResult;
use crate::target::Target;
use crate::value::{Error, Map, Result, Value, map};

pub struct LastRun {
    path: PathBuf,
    /// Each id, with the target that the host is not known to match, if it failed before it could be asked.
    failed: HashMap<String, Option<String>>,
    /// This run's hosts that have to be asked for their grains.
    undecided: HashSet<String>,
}

impl LastRun {
    /// `roster` tells this roster from others that share the cache folder.
    pub fn new(cache_dir: &Path, roster: &str) -> Self {
        let path = store::path_for(&cache_dir.join("natron/last_run"), roster);
        Self { path, failed: HashMap::new(), undecided: HashSet::new() }
    }

    /// Keeps the visits to hosts that failed. The failed hosts that `target` leaves out stay on record.
    pub fn narrow(&mut self, visits: &mut Vec<Visit>, target: &Target) -> Result<()> {
        let run = store::read(&self.path)?.ok_or_else(|| {
            Error::config("--retry-failed: no earlier run with this roster is on record")
                .hint("a run that was killed leaves none")
        })?;
        let failed = run.get("failed").and_then(Value::as_map).into_iter().flatten();
        self.failed = failed.map(|(id, doubt)| (id.to_string(), doubt.as_str().map(str::to_owned))).collect();
        visits.retain(|visit| self.failed.contains_key(&visit.host.id));
        for id in visits.iter().map(|visit| &visit.host.id) {
            if let Some(earlier) = self.failed.remove(id).flatten().filter(|earlier| earlier != target.expression()) {
                let message = format!("--retry-failed: {id} failed before it was known to match '{earlier}'");
                return Err(Error::usage(message).hint("give that target again, with its flag"));
            }
        }
        Ok(())
    }

    /// Drops the old record, which must not pass for this run's if this one is killed.
    pub fn begin(&mut self, visits: &[Visit]) {
        self.undecided = visits.iter().filter(|visit| visit.undecided).map(|visit| visit.host.id.clone()).collect();
        // `record` tells of a folder that cannot be written.
        let _ = std::fs::remove_file(&self.path);
    }

    pub fn note(&mut self, result: &HostResult, target: &Target) {
        if result.error.is_some() {
            let in_doubt = result.retcode.is_none() && self.undecided.contains(&result.id);
            self.failed.insert(result.id.clone(), in_doubt.then(|| target.expression().to_owned()));
        }
    }

    pub fn record(self) {
        let level = if self.failed.is_empty() { log::Level::Info } else { log::Level::Warn };
        let failed: Map = self.failed.into_iter().map(|(id, doubt)| (id.into(), doubt.into())).collect();
        if let Err(error) = store::write(&self.path, map! { "failed" => failed }.into()) {
            log::log!(level, "--retry-failed will not know of this run: {error}");
        }
    }
}
