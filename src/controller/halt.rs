//! What ends a host's work early: a signal, or its deadline.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::value::{Error, ErrorKind, Result};

/// How long a host is given to confirm that its processes have stopped.
pub const STOP_GRACE: Duration = Duration::from_secs(5);

const STOPPED: &str = "; the work on the host was stopped";

/// The time between heartbeats, and how many may be missed.
pub type Heartbeats = (Duration, u32);

/// In seconds. A host waits a little longer than we do before it gives the connection up.
pub fn silence_limit((interval, count): Heartbeats) -> u64 {
    interval.as_secs().max(1).saturating_mul(u64::from(count) + 2)
}

/// Set once, when the user stops the run.
#[derive(Clone, Default)]
pub struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }
}

pub struct Halt {
    interrupt: Interrupt,
    started: Instant,
    deadline: Option<Duration>,
}

impl Halt {
    pub fn starting_now(interrupt: Interrupt, deadline: Option<Duration>) -> Self {
        Self { interrupt, started: Instant::now(), deadline }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Runs `work`, dropping it if the halt comes first.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut interrupt = self.interrupt.0.subscribe();
        let deadline = self.deadline.unwrap_or(Duration::MAX);
        tokio::select! {
            biased;
            _ = interrupt.wait_for(|raised| *raised) => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            () = tokio::time::sleep(deadline.saturating_sub(self.elapsed())) => {
                Err(Error::new(ErrorKind::Deadline, format!("the deadline of {deadline:?} passed")))
            }
            outcome = work => outcome,
        }
    }
}

/// Adds to the reason for a stop what is known of the remote work.
pub fn after_stop(mut reason: Error, confirmed: bool) -> Error {
    reason.message += if confirmed { STOPPED } else { "; the work may still be running" };
    reason
}

/// Whether the host is known to have done nothing after this error.
pub fn is_stopped(reason: &Error) -> bool {
    reason.message.ends_with(STOPPED)
}
