//! Ctrl-C and its kin: the first stops the work on the hosts; a second Ctrl-C leaves at once.

use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};

use super::screen;
use crate::controller::Interrupt;
use crate::value::{Context, Result};

/// The shell's exit status for the signal that stopped the run.
pub type StoppedBy = Arc<OnceLock<u8>>;

pub fn forward_to(interrupt: &Interrupt) -> Result<StoppedBy> {
    let stopped_by = StoppedBy::default();
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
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

/// As `nohup` arranges.
fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: with a null action, sigaction only fills in `current`, for which all zeros are a valid value.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
