//! What ends a host's work early: a signal, or its deadline.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::base::{Cause, Error, ErrorKind, Result};

/// How long a host is given to confirm that its processes have stopped.
pub const STOP_GRACE: Duration = Duration::from_secs(5);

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

    pub async fn raised(&self) {
        // The sender is ours, so it is never gone.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }
}

pub struct Cancel {
    interrupt: Interrupt,
    started: Instant,
    deadline: Option<Duration>,
}

impl Cancel {
    pub fn starting_now(interrupt: Interrupt, deadline: Option<Duration>) -> Self {
        Self { interrupt, started: Instant::now(), deadline }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Runs `work`, dropping it if the halt comes first.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let deadline = self.deadline.unwrap_or(Duration::MAX);
        tokio::select! {
            biased;
            () = self.interrupt.raised() => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            () = tokio::time::sleep(deadline.saturating_sub(self.elapsed())) => {
                Err(Error::new(ErrorKind::Deadline, format!("the deadline of {deadline:?} passed")))
            }
            outcome = work => outcome,
        }
    }
}

/// Adds to the reason for a stop what is known of the remote work.
pub fn after_stop(reason: Error, confirmed: bool) -> Error {
    match confirmed {
        true => reason.reworded(|why| format!("{why}; the work on the host was stopped")).because(Cause::WorkStopped),
        false => reason.reworded(|why| format!("{why}; the work may still be running")),
    }
}

pub fn too_large(limit: u64) -> Error {
    Error::new(ErrorKind::OutputTooLarge, format!("the output is larger than the limit of {limit} bytes"))
        .hint("raise --max-output, or write the output to a file on the host")
}
