//! Bounded pools for blocking work. Each kind has its own, so that a backlog in one does not stall the others.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::base::{Error, Result};

const MOST_FILE_REPLIES: usize = 128;

pub struct WorkerPool(Arc<Semaphore>);

impl WorkerPool {
    fn new(threads: usize) -> Self {
        Self(Semaphore::new(threads).into())
    }

    /// Work whose caller has gone before its turn is never started.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let turn = self.0.clone().acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        outcome.await.unwrap_or_else(|crash| Err(Error::execution(format!("internal error: {crash}"))))
    }
}

pub struct WorkerPools {
    /// Opening every request.
    pub quick: WorkerPool,
    /// Returns, events and uploads, which may wait for the disk.
    pub changes: WorkerPool,
    pub sign_ins: WorkerPool,
    /// Users of `external_auth`. PAM holds a wrong password up for seconds.
    pub logins: WorkerPool,
    pub pillar: WorkerPool,
    /// Files and the mine.
    pub files: WorkerPool,
    /// The runners that minions ask for.
    pub runners: WorkerPool,
    /// Publishing, and looking after keys.
    pub jobs: WorkerPool,
    /// A large reply holds one of these until it has been sent.
    pub file_replies: Arc<Semaphore>,
}

impl WorkerPools {
    pub fn new(worker_threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            quick: WorkerPool::new(cores.clamp(2, 4)),
            changes: WorkerPool::new(cores.clamp(2, 4)),
            sign_ins: WorkerPool::new(cores),
            logins: WorkerPool::new(worker_threads),
            pillar: WorkerPool::new(worker_threads),
            files: WorkerPool::new(worker_threads),
            runners: WorkerPool::new(worker_threads),
            jobs: WorkerPool::new(2),
            file_replies: Semaphore::new(MOST_FILE_REPLIES).into(),
        }
    }
}
