//! Lets parallel states share one job. Each has a thread, but only the thread whose turn it is may touch the job, and
//! it gives its turn up only while it waits. So commands run side by side, and natron's own work never does.
//!
//! The job is neither `Send` nor `Sync`: it is made of `Rc` and `RefCell`. Sharing it is sound because no two threads
//! ever run code that can reach it at the same time, and each change of turn synchronises through one mutex:
//!
//! 1. At most one thread has the turn. `take` leaves only after clearing `is_free`; only the holder calls `give_up`.
//! 2. A new thread takes the turn before it calls or drops its work, and gives it up after, in a panic too. If the
//!    thread cannot start, the work is dropped by its maker, who has the turn.
//! 3. The only code that runs without the turn is the closure of [`Turns::pass`]. It is `Send`, so it holds no `Rc` and no
//!    reference to a `RefCell`. `pass` has the turn again before it returns or unwinds.
//! 4. Threads are scoped, so the job outlives them. Nothing that the job shares is tied to the thread that made it.
//!
//! A `RefCell` that is borrowed across `pass` can make another thread panic, which fails one state, and no more.

use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use crate::base::{Context, Result};

/// As much as a main thread has, since templates recurse.
pub const STACK_BYTES: usize = 16 << 20;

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

// SAFETY: see the proof at the top of this file.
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn threads_never_overlap_though_they_wait_and_panic() {
        let (turns, count) = (Turns::default(), Cell::new(0));
        let work = || {
            for round in 0..200 {
                let before = count.get();
                thread::yield_now();
                count.set(before + 1);
                let wait = || {
                    turns.pass(|| {
                        if round % 50 == 0 {
                            std::panic::resume_unwind(Box::new(()))
                        }
                    })
                };
                let _ = catch_unwind(wait);
            }
        };
        thread::scope(|threads| {
            let (done, all_done) = mpsc::channel::<()>();
            for _ in 0..8 {
                let (work, done) = (&work, done.clone());
                let work = move || {
                    work();
                    drop(done);
                };
                // SAFETY: this thread has the turn, and `count` is used only with it.
                unsafe { turns.spawn(threads, Box::new(work)) }.unwrap();
            }
            drop(done);
            let _ = turns.pass(move || all_done.recv());
        });
        assert_eq!(count.get(), 8 * 200);
    }
}
