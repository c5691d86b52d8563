//! `process_count_max`: a job waits here until few enough others are running.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use tokio::sync::{Mutex, Notify, Semaphore};

use crate::base::{Error, Map, Result, Value};
use crate::host::Observer;
use crate::host::jobs::{self, JobRecord};

/// Each holds a file open.
const MOST_WAITING: usize = 500;
/// A job of an earlier daemon ends without a word to this one.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Behind the jobs that they are to watch or stop, these would be of no use.
const UNCOUNTED: [&str; 8] =
    ["find_job", "is_running", "kill_all_jobs", "kill_job", "running", "signal_job", "term_all_jobs", "term_job"];

pub struct Queue {
    limit: Option<usize>,
    /// Whoever holds it starts next. It is given in the order of asking.
    front: Mutex<()>,
    room: Semaphore,
    started: RefCell<HashSet<String>>,
    ended: Notify,
}

/// The job counts against the limit while this lives.
pub struct Turn<'q> {
    queue: &'q Queue,
    jid: String,
    /// Until its process has written its own record, this one tells that the job is there.
    _record: Option<jobs::Running>,
}

impl Queue {
    pub fn new(limit: Option<usize>) -> Self {
        let room = Semaphore::new(MOST_WAITING);
        Self { limit, front: Mutex::default(), room, started: RefCell::default(), ended: Notify::new() }
    }

    /// Meanwhile the job has a record without a process, so that `saltutil.find_job` tells its master to wait.
    pub async fn wait(&self, cache_dir: &Path, jid: &str, master: &str, load: &Map) -> Result<Option<Turn<'_>>> {
        let Some(limit) = self.limit.filter(|_| is_counted(load)) else { return Ok(None) };
        let full =
            |_| Error::execution(format!("The job was not run: {MOST_WAITING} others wait for `process_count_max`"));
        let _place = self.room.try_acquire().map_err(full)?;
        let record = JobRecord { jid: jid.into(), pid: JobRecord::WAITING, master: master.into(), load: load.clone() };
        let record = record.register(cache_dir).inspect_err(|error| log::warn!("{error}")).ok();
        let _front = self.front.lock().await;
        while self.running(cache_dir) >= limit {
            let _ = tokio::time::timeout(LOOK_EVERY, self.ended.notified()).await;
        }
        if record.as_ref().is_some_and(jobs::Running::is_withdrawn) {
            return Err(Error::execution("The job was not run: it was stopped while it waited for its turn"));
        }
        self.started.borrow_mut().insert(jid.into());
        Ok(Some(Turn { queue: self, jid: jid.into(), _record: record }))
    }

    fn running(&self, cache_dir: &Path) -> usize {
        let started = self.started.borrow();
        let is_inherited = |job: &&JobRecord| !job.is_waiting() && is_counted(&job.load) && !started.contains(&job.jid);
        started.len() + Observer.running_jobs(cache_dir).iter().filter(is_inherited).count()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.queue.started.borrow_mut().remove(&self.jid);
        self.queue.ended.notify_one();
    }
}

fn is_counted(load: &Map) -> bool {
    let function = load.get("fun").and_then(Value::as_str).and_then(|name| name.strip_prefix("saltutil."));
    function.is_none_or(|name| !UNCOUNTED.contains(&name))
}
