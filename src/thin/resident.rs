//! The thin of a kept connection. It runs no job itself: it forks for each command, so that each starts clean.

use std::io;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::bridge::read_frame;
use super::link::Input;
use super::protocol::ToThin;

/// `ssh_pre_hook` runs between the call and the job.
const LEAST_WAIT_FOR_JOB: Duration = Duration::from_secs(3600);

/// Returns only in a child, with the nonce that it must answer with, and how long it may wait for its job.
pub fn fork_for_each_command(first_nonce: &str) -> io::Result<(String, Duration)> {
    // The cache folder may be removed or unmounted meanwhile.
    std::env::set_current_dir("/")?;
    let mut input = Input::of_stdin(None)?;
    let mut nonce = first_nonce.to_owned();
    loop {
        // SAFETY: this process has one thread, and starts no other.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            number => Pid::from_raw(number),
        };
        if child.is_none() {
            return Ok((nonce, input.time_limit.unwrap_or_default().max(LEAST_WAIT_FOR_JOB)));
        }
        let ended = rustix::io::retry_on_intr(|| waitpid(child, WaitOptions::empty()))?;
        let status = ended.and_then(|(_, how)| how.exit_status().or(how.terminating_signal().map(|it| 128 + it)));
        if status != Some(0) {
            std::process::exit(status.unwrap_or(1));
        }
        input.time_limit = Some(LEAST_WAIT_FOR_JOB);
        nonce = loop {
            match read_frame(&mut input) {
                Ok(ToThin::Rest { seconds }) => input.time_limit = Some(Duration::from_secs(seconds)),
                Ok(ToThin::Wake { nonce }) => break nonce,
                _ => std::process::exit(0),
            }
        };
    }
}
