//! Ctrl-C and its kin: the first stops the work on the hosts; a second Ctrl-C leaves at once.

use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};

use super::screen;
use crate::base::{Context, Result};
use crate::controller::Interrupt;
use crate::host::process::{STOP_SIGNALS, is_ignored};

/// The shell's exit status for the signal that stopped the run.
pub type StoppedBy = Arc<OnceLock<u8>>;

pub fn forward_to(interrupt: &Interrupt) -> Result<StoppedBy> {
    let stopped_by = StoppedBy::default();
    for number in STOP_SIGNALS {
        if number == libc::SIGHUP && is_ignored(number) {
            continue;
        }
        let mut arrivals = signal(SignalKind::from_raw(number)).context(|| "cannot watch for signals")?;
        let (interrupt, stopped_by, status) = (interrupt.clone(), stopped_by.clone(), 128 + number as u8);
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() {
                if stopped_by.set(status).is_err() && number == libc::SIGINT {
                    std::process::exit(status.into());
                }
                interrupt.raise();
                // On its own thread, since a blocked terminal must not keep the second Ctrl-C from being seen.
                std::thread::spawn(|| {
                    screen::say("Stopping the work on the hosts; Ctrl-C again leaves without waiting.")
                });
            }
        });
    }
    Ok(stopped_by)
}
