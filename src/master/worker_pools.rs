//! Bounded pools for blocking work. Each kind has its own, so that a backlog in one does not stall the others.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};

use tokio::sync::{Semaphore, oneshot};

use super::lock;
use crate::base::{Error, Result};

const MOST_FILE_REPLIES: usize = 128;
/// Past this, the older half is left to time out.
const MOST_WAITING: usize = 500_000;
#[cfg(target_os = "linux")]
const BACKGROUND_NICENESS: i32 = 5;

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

type Work = Box<dyn FnOnce() + Send>;

/// For sign-ins, which come by the thousand. Its threads get the processor only as far as others leave it, and take the
/// newest first, since the oldest are about to be given up by their minions.
pub struct BackgroundPool {
    threads: usize,
    /// The master may fork before its first sign-in, which threads do not survive.
    start: Once,
    waiting: Arc<(Mutex<Vec<Work>>, Condvar)>,
}

impl BackgroundPool {
    fn new(threads: usize) -> Self {
        Self { threads, start: Once::new(), waiting: Arc::default() }
    }

    /// Work whose caller has gone before its turn is never started.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.start.call_once(|| {
            for waiting in std::iter::repeat_n(self.waiting.clone(), self.threads) {
                std::thread::spawn(move || work_in_background(&waiting.0, &waiting.1));
            }
        });
        // The stack holds it weakly, so that callers who give up take their memory along.
        let (done, outcome) = oneshot::channel();
        let job = Arc::new(Mutex::new(Some((work, done))));
        let weak = Arc::downgrade(&job);
        let turn = move || {
            if let Some((work, done)) = weak.upgrade().and_then(|job| lock(&job).take()) {
                let _ = done
                    .send(catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::of_panic(&*panic))));
            }
        };
        {
            let mut waiting = lock(&self.waiting.0);
            if waiting.len() >= MOST_WAITING {
                waiting.drain(..MOST_WAITING / 2);
            }
            waiting.push(Box::new(turn));
        }
        self.waiting.1.notify_one();
        outcome.await.unwrap_or_else(|_| Err(Error::execution("internal error: the work was dropped")))
    }
}

fn work_in_background(waiting: &Mutex<Vec<Work>>, news: &Condvar) {
    // On Linux, this is for the calling thread alone.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(BACKGROUND_NICENESS);
    loop {
        let next = news.wait_while(lock(waiting), |all| all.is_empty()).unwrap_or_else(PoisonError::into_inner).pop();
        next.into_iter().for_each(|work| work());
    }
}

pub struct WorkerPools {
    /// Opening every request.
    pub quick: WorkerPool,
    /// Returns, events and uploads, which may wait for the disk.
    pub changes: WorkerPool,
    pub sign_ins: BackgroundPool,
    /// The sign-ins of ids that have no accepted key, so that they cannot keep minions out.
    pub strangers: BackgroundPool,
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
            sign_ins: BackgroundPool::new(cores),
            strangers: BackgroundPool::new(cores.div_ceil(4)),
            logins: WorkerPool::new(worker_threads),
            pillar: WorkerPool::new(worker_threads),
            files: WorkerPool::new(worker_threads),
            runners: WorkerPool::new(worker_threads),
            jobs: WorkerPool::new(2),
            file_replies: Semaphore::new(MOST_FILE_REPLIES).into(),
        }
    }
}
