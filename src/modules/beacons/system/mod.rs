//! What beacons read the machine with.

#[cfg(target_os = "linux")]
pub mod inotify;
pub mod journal;
pub mod tail;

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use crate::base::Result;
use crate::host::process::refuse_if_stopped;

const STOP_CHECK: Duration = Duration::from_millis(100);

/// Whether one of them became readable in that time.
pub fn wait_for(signals: &[BorrowedFd], longest: Duration) -> bool {
    let mut polled: Vec<_> = signals.iter().map(|signal| PollFd::new(signal, PollFlags::IN)).collect();
    poll(&mut polled, longest.try_into().ok().as_ref()).is_ok_and(|ready| ready > 0)
}

/// Ends early if one of them becomes readable, and fails once the job is stopped.
pub fn wait_until(signals: &[BorrowedFd], end: Instant) -> Result<()> {
    loop {
        refuse_if_stopped()?;
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() || wait_for(signals, left.min(STOP_CHECK)) {
            return Ok(());
        }
    }
}
