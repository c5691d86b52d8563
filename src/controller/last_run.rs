//! Remembers, for each job on a roster, the hosts on which it has yet to succeed: `--retry-failed` takes those.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;

use super::store;
use crate::base::job::{HostResult, Request};
use crate::base::{Error, ErrorKind, Map, Result, Value, map};

/// The records of this many jobs are kept. The oldest go when there are twice as many.
const JOBS_KEPT: usize = 500;

/// Why a host is on record.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Failed,
    Skipped,
    /// Its run has not ended, or was killed.
    Unknown,
}

/// Each id, with the target that the host is not known to match, if it failed before it could be asked.
type Hosts = IndexMap<String, (Reason, Option<String>)>;

pub struct LastRun {
    /// The files of this roster's jobs are named as this one is, up to its dot.
    stem: PathBuf,
    path: PathBuf,
    function: String,
    /// What is yet to be put on this job's record.
    hosts: Hosts,
    /// This run's hosts, and whether each has to be asked for its grains.
    visited: HashMap<String, bool>,
}

impl LastRun {
    /// `roster` tells these hosts from others that share the cache folder.
    pub fn new(cache_dir: &Path, roster: &str, request: &Request) -> Self {
        let Request { function, arguments, .. } = request.clone();
        let words = arguments.into_iter().map(|given| Value::from(vec![given.name.into(), given.value]));
        let job = store::path_for("".as_ref(), &format!("{function} {}", words.collect::<Value>().repr()));
        let stem = store::path_for(&cache_dir.join("natron/last_run"), roster);
        let path = stem.with_extension(job);
        Self { stem, path, function, hosts: Hosts::new(), visited: HashMap::new() }
    }

    /// Keeps the hosts on record, and says which they are. If this job has none, they are those of the
    /// last job that has, unless this one has run since: the user may have mended its command.
    pub fn narrow<T>(&mut self, hosts: &mut Vec<T>, id_of: fn(&T) -> &String, target: &str) -> Result<String> {
        let mut records = newest_first(self.records());
        if records.is_empty() {
            return Err(Error::config("--retry-failed: no earlier run on these hosts is on record"));
        }
        if !read(&self.path)?.1.is_empty() {
            records = vec![self.path.clone()];
        }
        let mut function = String::new();
        for path in records {
            (function, self.hosts) = read(&path)?;
            if path == self.path || !self.hosts.is_empty() {
                break;
            }
        }
        hosts.retain(|host| self.hosts.contains_key(id_of(host)));
        let mut skipped = 0;
        for id in hosts.iter().map(id_of) {
            let (reason, untested_target) = &self.hosts[id];
            if *reason == Reason::Unknown {
                let message = format!("--retry-failed: a run of {function} on {id} was killed, or has not ended");
                return Err(Error::config(message).hint("it may have failed there; name the hosts without this flag"));
            }
            if let Some(earlier) = untested_target.as_ref().filter(|earlier| *earlier != target) {
                let message = format!("--retry-failed: {id} failed before it was known to match '{earlier}'");
                return Err(Error::usage(message).hint("give that target again, with its flag"));
            }
            skipped += usize::from(*reason == Reason::Skipped);
        }
        Ok(match hosts.len() {
            0 => "None of these hosts is on record as failed, so there is nothing to retry.".into(),
            all => format!("Retrying the hosts left by {function}: {} failed, {skipped} skipped.", all - skipped),
        })
    }

    /// The old record must not pass for this run's if this one is killed.
    pub fn begin(&mut self, hosts: impl Iterator<Item = (String, bool)>) {
        for (id, is_undecided) in hosts {
            self.visited.insert(id.clone(), is_undecided);
            self.hosts.insert(id, (Reason::Unknown, None));
        }
        // `record` tells of a folder that cannot be written.
        let _ = self.write();
        self.hosts.clear();
    }

    pub fn note(&mut self, result: &HostResult, target: &str) {
        if let Some(error) = &result.error {
            let reason = if error.kind == ErrorKind::Skipped { Reason::Skipped } else { Reason::Failed };
            let is_untested = result.retcode.is_none() && self.visited.get(&result.id) == Some(&true);
            self.hosts.insert(result.id.clone(), (reason, is_untested.then(|| target.to_owned())));
        }
    }

    pub fn record(self) {
        if let Err(error) = self.write() {
            let level = if self.hosts.is_empty() { log::Level::Info } else { log::Level::Warn };
            log::log!(level, "--retry-failed will not know of this run: {error}");
        }
        let records = self.records();
        if records.len() >= 2 * JOBS_KEPT {
            newest_first(records).iter().skip(JOBS_KEPT).for_each(|old| drop(std::fs::remove_file(old)));
        }
    }

    /// Leaves other hosts as they are: the same job may be running on them. `failed` has every host, and the lists say
    /// which of them did not really fail.
    fn write(&self) -> Result<()> {
        let folder = self.path.parent().and_then(|folder| File::open(folder).ok());
        let _lock = folder.filter(|folder| folder.lock().is_ok());
        let mut hosts = read(&self.path).map(|(_, hosts)| hosts).unwrap_or_default();
        hosts.retain(|id, _| !self.visited.contains_key(id));
        hosts.extend(self.hosts.clone());
        let failed: Map =
            hosts.iter().map(|(id, (_, untested_target))| (id.into(), untested_target.clone().into())).collect();
        let [skipped, unknown] = [Reason::Skipped, Reason::Unknown].map(|wanted| {
            hosts.iter().filter(|(_, (reason, _))| *reason == wanted).map(|(id, _)| id).collect::<Value>()
        });
        let record =
            map! { "function" => &self.function, "failed" => failed, "skipped" => skipped, "unknown" => unknown };
        store::write(&self.path, record.into())
    }

    fn records(&self) -> Vec<PathBuf> {
        let all = self.stem.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        all.map(|entry| entry.path()).filter(|path| path.file_prefix() == self.stem.file_prefix()).collect()
    }
}

fn newest_first(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let written = |path: &PathBuf| path.metadata().and_then(|info| info.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
    paths.sort_by_cached_key(|path| std::cmp::Reverse(written(path)));
    paths
}

/// A record's function and hosts.
fn read(path: &Path) -> Result<(String, Hosts)> {
    let record = store::read(path)?.unwrap_or_default();
    let failed = record.get("failed").and_then(Value::as_map).into_iter().flatten();
    let mut hosts: Hosts = failed
        .map(|(id, untested_target)| (id.to_string(), (Reason::Failed, untested_target.as_str().map(str::to_owned))))
        .collect();
    for (key, reason) in [("skipped", Reason::Skipped), ("unknown", Reason::Unknown)] {
        for id in record.get(key).and_then(Value::as_list).unwrap_or_default() {
            hosts.entry(id.to_string()).and_modify(|host| host.0 = reason);
        }
    }
    Ok((record.get("function").map_or("the last run".into(), Value::to_string), hosts))
}
