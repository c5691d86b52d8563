//! The signals that stop a run.

use std::thread::JoinHandle;

use crate::value::{Context, Error, Result};

pub const STOP_SIGNALS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// For a program without a runtime, and with no other thread yet. At the first signal the thread that this returns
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
pub fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: with a null action, sigaction only fills in `current`, for which all zeros are a valid value.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

/// A payload cannot unwind, so there a panic ends the job: its commands are stopped, and `report` says why.
pub fn end_on_panic(report: impl Fn(Error) + Send + Sync + 'static) {
    if !cfg!(panic = "unwind") {
        set_panic_hook(report);
    }
}

pub(super) fn set_panic_hook(report: impl Fn(Error) + Send + Sync + 'static) {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
    std::panic::set_hook(Box::new(move |panic| {
        // The panicking thread may hold the lock that stopping takes.
        let (done, stopped) = std::sync::mpsc::channel();
        let _ = std::thread::Builder::new().spawn(move || done.send(super::stop_all()));
        let _ = stopped.recv_timeout(PATIENCE);
        report(Error::of_panic(panic.payload()).at("The job ended early, and what it had changed stays changed"));
        std::process::exit(1)
    }));
}
