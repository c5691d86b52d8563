//! Remembers which hosts failed in the last run on a roster, for `--retry-failed`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::store;
use crate::value::{Error, Result, Value, map};

pub struct LastRun(PathBuf);

impl LastRun {
    /// `roster` tells this roster from others that share the cache folder.
    pub fn new(cache_dir: &Path, roster: &str) -> Self {
        Self(store::path_for(&cache_dir.join("natron/last_run"), roster))
    }

    pub fn failed(&self) -> Result<HashSet<String>> {
        let run = store::read(&self.0)?
            .ok_or_else(|| Error::config("--retry-failed: no earlier run with this roster is on record"))?;
        let ids = run.get("failed").and_then(Value::as_list).unwrap_or_default();
        Ok(ids.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub fn record<'a>(&self, failed: impl Iterator<Item = &'a str>) -> Result<()> {
        store::write(&self.0, map! { "failed" => failed.collect::<Value>() }.into())
    }
}
