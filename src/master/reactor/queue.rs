//! Work that waits for one of a few threads, which exist only while there is some.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::base::{Context, Error, Result};
use crate::engine::STACK_BYTES;
use crate::master::lock;

const MAX_WAITING_BYTES: usize = 128 << 20;
const IDLE_FOR: Duration = Duration::from_secs(10);

pub struct Queue {
    shared: Arc<(Mutex<Waiting>, Condvar)>,
    most_threads: usize,
    most_waiting: usize,
}

#[derive(Default)]
struct Waiting {
    /// Each with the bytes that it holds.
    work: VecDeque<(usize, Box<dyn FnOnce() + Send>)>,
    bytes: usize,
    threads: usize,
    idle_threads: usize,
}

impl Queue {
    pub fn new(most_threads: usize, most_waiting: usize) -> Self {
        Self { shared: Arc::default(), most_threads: most_threads.max(1), most_waiting }
    }

    pub fn push(&self, bytes: usize, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut waiting = lock(&self.shared.0);
        if waiting.work.len() >= self.most_waiting.max(1) || waiting.bytes > MAX_WAITING_BYTES {
            return Err(Error::execution(format!("{} others are waiting, so this one is dropped", waiting.work.len()))
                .hint("see `reactor_worker_threads` and `reactor_worker_hwm`"));
        }
        if waiting.idle_threads <= waiting.work.len() && waiting.threads < self.most_threads {
            let (shared, builder) = (self.shared.clone(), std::thread::Builder::new().stack_size(STACK_BYTES));
            builder.spawn(move || serve(&shared)).context(|| "cannot start a thread")?;
            waiting.threads += 1;
        }
        waiting.bytes += bytes;
        waiting.work.push_back((bytes, Box::new(work)));
        self.shared.1.notify_one();
        Ok(())
    }
}

fn serve((waiting, news): &(Mutex<Waiting>, Condvar)) {
    loop {
        let mut held = lock(waiting);
        held.idle_threads += 1;
        held =
            news.wait_timeout_while(held, IDLE_FOR, |it| it.work.is_empty()).unwrap_or_else(PoisonError::into_inner).0;
        held.idle_threads -= 1;
        let Some((bytes, work)) = held.work.pop_front() else {
            held.threads -= 1;
            return;
        };
        held.bytes -= bytes;
        drop(held);
        // The panic has been logged.
        let _ = catch_unwind(AssertUnwindSafe(work));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn work_runs_in_order_and_what_cannot_wait_is_refused() {
        let (queue, (sender, done), (release, released)) = (Queue::new(1, 2), mpsc::channel(), mpsc::channel::<()>());
        let first = sender.clone();
        queue.push(0, move || first.send(0).map(|()| released.recv()).map(drop).unwrap()).unwrap();
        assert_eq!(done.recv(), Ok(0));
        let push = |number| {
            let sender = sender.clone();
            queue.push(0, move || sender.send(number).unwrap()).is_ok()
        };
        assert_eq!([1, 2, 3].map(push), [true, true, false]);
        drop((release, sender));
        assert_eq!(Vec::from_iter(done), [1, 2]);
    }
}
