//! Lets parallel states share one job. Each has a thread, but only the thread whose turn it is may touch the job, and
//! it gives its turn up only while it waits. So commands run side by side, and natron's own work never does.

use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use crate::base::{Context, Result};

/// As much as a main thread has, since templates recurse.
const STACK_BYTES: usize = 16 << 20;

/// The thread that makes this has the turn.
#[derive(Default)]
pub(super) struct Turns {
    is_free: Mutex<bool>,
    freed: Condvar,
}

/// Runs its closure when dropped, so that a panic cannot skip it.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Work that is called, and dropped, only by a thread that has the turn.
struct InTurn<'a>(Box<dyn FnOnce() + 'a>);

// SAFETY: the mutex in `Turns` orders every use of what the work shares with other threads.
unsafe impl Send for InTurn<'_> {}

impl InTurn<'_> {
    fn call(self) {
        self.0();
    }
}

impl Turns {
    fn take(&self) {
        let is_free = self.is_free.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(is_free, |is_free| !*is_free).unwrap_or_else(PoisonError::into_inner) = false;
    }

    fn give_up(&self) {
        *self.is_free.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.freed.notify_one();
    }

    /// `Send` keeps all that the turn guards out of `wait`.
    pub(super) fn pass<T>(&self, wait: impl FnOnce() -> T + Send) -> T {
        self.give_up();
        let _back = Finally(|| self.take());
        wait()
    }

    /// Returns what tells that the new thread has had its first turn.
    ///
    /// # Safety
    ///
    /// The caller has the turn, and nothing that `work` captures is used by a thread without it.
    pub(super) unsafe fn spawn<'scope>(
        &'scope self,
        threads: &'scope thread::Scope<'scope, '_>,
        work: Box<dyn FnOnce() + 'scope>,
    ) -> Result<mpsc::Receiver<()>> {
        let (work, (announce, begun)) = (InTurn(work), mpsc::channel());
        let in_turn = move || {
            self.take();
            let _over = Finally(|| self.give_up());
            drop(announce);
            work.call();
        };
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        builder.spawn_scoped(threads, in_turn).map(|_| begun).context(|| "cannot start a thread")
    }
}
