//! The record of each job that a minion is running. A job's process holds a lock on its record, so neither a reboot
//! nor a reused process id can make a dead job look alive.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use super::{Host, Observer};
use crate::base::{Context, Map, Result, Value, map, msgpack};

const FORMAT: i32 = 1;

pub struct JobRecord {
    pub jid: String,
    pub pid: i32,
    /// The master that sent the job, by its configured name.
    pub master: String,
    /// The job as it was published.
    pub load: Map,
}

/// The job counts as running while this lives.
pub struct Running {
    lock: File,
}

pub fn folder(cache_dir: &Path) -> PathBuf {
    cache_dir.join("natron/jobs")
}

impl Running {
    /// Whether another job has removed the record, to stop one that has no process yet.
    pub fn is_withdrawn(&self) -> bool {
        self.lock.metadata().is_ok_and(|info| info.nlink() == 0)
    }
}

impl JobRecord {
    /// In place of the pid of a job that waits for its turn.
    pub const WAITING: i32 = 0;

    pub fn is_waiting(&self) -> bool {
        self.pid == Self::WAITING
    }

    pub fn register(self, cache_dir: &Path) -> Result<Running> {
        let (folder, Self { jid, pid, master, load }) = (folder(cache_dir), self);
        let write = || -> std::io::Result<File> {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            flock(&file, FlockOperation::LockExclusive)?;
            let (record, mut bytes) =
                (map! { "version" => FORMAT, "pid" => pid, "master" => master, "load" => load }, Vec::new());
            msgpack::write(&mut bytes, &record.into())?;
            file.write_all(&bytes)?;
            Ok(file.persist(folder.join(&jid))?)
        };
        write().map(|lock| Running { lock }).context(|| format!("cannot write in {}", folder.display()))
    }

    pub fn remove(cache_dir: &Path, jid: &str) {
        // A full disk may have kept it from being written.
        let _ = fs::remove_file(folder(cache_dir).join(jid));
    }

    /// The record, and whether its job is running.
    fn read(entry: &fs::DirEntry) -> Option<(Self, bool)> {
        let jid = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        let mut file = File::open(entry.path()).ok()?;
        let is_running = flock(&file, FlockOperation::NonBlockingLockShared).is_err();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        // A job that ended well removed its record, perhaps since we opened it.
        file.metadata().ok().filter(|info| info.nlink() > 0)?;
        let record = msgpack::read(&bytes).ok().filter(|record| record.get("version") == Some(&FORMAT.into()))?;
        let (pid, master) = (record.get("pid")?.as_int()?, record.get("master")?.to_string());
        Some((Self { jid, pid, master, load: record.get("load").and_then(Value::as_map)?.clone() }, is_running))
    }
}

impl Host {
    /// Keeps a job that waits for its turn from running.
    pub fn withdraw_job(&self, cache_dir: &Path, jid: &str) -> Result<()> {
        self.refuse_if_read_only().map(|()| JobRecord::remove(cache_dir, jid))
    }
}

impl Observer {
    /// In the order of their ids.
    pub fn running_jobs(&self, cache_dir: &Path) -> Vec<JobRecord> {
        records(cache_dir, true)
    }

    /// The jobs whose processes died before they could give a result.
    pub fn abandoned_jobs(&self, cache_dir: &Path) -> Vec<JobRecord> {
        records(cache_dir, false)
    }
}

fn records(cache_dir: &Path, running: bool) -> Vec<JobRecord> {
    let all =
        fs::read_dir(folder(cache_dir)).into_iter().flatten().flatten().filter_map(|entry| JobRecord::read(&entry));
    let mut wanted: Vec<_> = all.filter_map(|(record, is_running)| (is_running == running).then_some(record)).collect();
    wanted.sort_by(|a, b| a.jid.cmp(&b.jid));
    wanted
}
