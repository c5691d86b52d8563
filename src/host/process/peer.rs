//! A child that lives beside a job, and exchanges lines with it.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::capture::STOP_CHECK;
use super::{Command, refuse_if_stopped, running, spawn};
use crate::base::{Context, Error, Result};

/// How long it has to exit once its input has ended.
const GRACE: Duration = Duration::from_secs(1);

pub struct Peer {
    pid: Pid,
    socket: BufReader<UnixStream>,
    /// How it ended, once it has.
    ending: Option<String>,
}

impl Peer {
    /// Its three standard descriptors are the socket. Whether a job may start it is for the caller to decide.
    pub fn start(command: &Command) -> Result<Self> {
        refuse_if_stopped()?;
        let start = || {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(STOP_CHECK))?;
            let pid = spawn::start(command, [theirs.as_fd(); 3])?;
            Ok::<_, std::io::Error>(Self { pid, socket: BufReader::new(ours), ending: None })
        };
        start().context(|| command.failure())
    }

    /// A peer that has gone shows in the next [`Self::receive`].
    pub fn send(&mut self, line: &str) {
        let _ = self.socket.get_mut().write_all(line.as_bytes());
    }

    /// The next line, or else how the process ended. While it works, a stop of the job ends it like any command.
    pub fn receive(&mut self, most_bytes: u64) -> Result<Result<Vec<u8>, String>> {
        running().leaders.push(self.pid);
        let received = self.read_line(most_bytes);
        running().leaders.retain(|leader| *leader != self.pid);
        refuse_if_stopped().and(received)
    }

    fn read_line(&mut self, most_bytes: u64) -> Result<Result<Vec<u8>, String>> {
        let mut line = Vec::new();
        loop {
            refuse_if_stopped()?;
            match (&mut self.socket).take(most_bytes - line.len() as u64).read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => return Ok(Ok(line)),
                Ok(_) if line.len() as u64 == most_bytes => {
                    return Err(Error::execution(format!("it answered with more than {most_bytes} bytes")));
                }
                // A process that it has forked may hold the socket open.
                Err(cause) if cause.kind() == ErrorKind::WouldBlock && !self.has_ended() => {}
                _ => return Ok(Err(self.end())),
            }
        }
    }

    fn has_ended(&mut self) -> bool {
        self.ending = self.ending.take().or_else(|| match waitpid(Some(self.pid), WaitOptions::NOHANG) {
            Ok(None) => None,
            Ok(Some((_, how))) => Some(match how.exit_status() {
                Some(status) => format!("exited with status {status}"),
                None => format!("was killed by signal {}", how.terminating_signal().unwrap_or_default()),
            }),
            Err(_) => Some("has ended".into()),
        });
        self.ending.is_some()
    }

    fn end(&mut self) -> String {
        let (_, start) = (self.socket.get_ref().shutdown(Shutdown::Both), Instant::now());
        while !self.has_ended() && start.elapsed() < GRACE * 2 {
            if start.elapsed() > GRACE {
                let _ = kill_process(self.pid, Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.ending.clone().unwrap_or_else(|| "no longer answers".into())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.end();
    }
}
