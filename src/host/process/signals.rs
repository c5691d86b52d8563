//! The signals that stop a run.

use std::thread::JoinHandle;

use crate::base::{Context, Result};

pub const STOP_SIGNALS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// For a program without a runtime, and with no other thread yet. At the first signal the thread that this returns
/// calls `stop`, and ends the process.
pub fn end_on_signal(stop: impl FnOnce() -> bool + Send + 'static) -> Result<JoinHandle<()>> {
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
pub fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: with a null action, sigaction only fills in `current`, for which all zeros are a valid value.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
