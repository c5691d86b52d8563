//! Ctrl-C and its kin: the first stops the work on the hosts; a second Ctrl-C leaves at once.

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use tokio::signal::unix::{SignalKind, signal};

use super::screen;
use crate::controller::Interrupt;
use crate::value::{Context, Result};

const STOP_SIGNALS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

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

/// For a command without a runtime, and with no other thread yet. At the first signal the thread that this returns
/// calls `stop`, and ends the process.
pub fn end_on_signal(stop: fn() -> bool) -> Result<JoinHandle<()>> {
    // SAFETY: the set is initialised before it is used. The mask passes to the new thread; commands get an empty one.
    let watched = unsafe {
        let mut watched = std::mem::zeroed();
        libc::sigemptyset(&mut watched);
        for number in STOP_SIGNALS.into_iter().filter(|number| *number != libc::SIGHUP || !is_ignored(*number)) {
            libc::sigaddset(&mut watched, number);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &watched, std::ptr::null_mut());
        watched
    };
    let watch = move || {
        let mut number = 0;
        // SAFETY: both pointers are to values on this stack.
        unsafe { libc::sigwait(&watched, &mut number) };
        stop();
        std::process::exit(128 + number)
    };
    std::thread::Builder::new().spawn(watch).context(|| "cannot watch for signals")
}

/// As `nohup` arranges.
fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: with a null action, sigaction only fills in `current`, for which all zeros are a valid value.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
