//! The two halves of a command that the system's ssh runs.

use std::path::PathBuf;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;

use super::Event;
use crate::base::{Error, ErrorKind, Result};
use crate::ssh::channel::diagnosis::read_log;
use crate::ssh::openssh::failure;

const SSH_FAILED: i32 = 255;
const READ_BYTES: usize = 32 << 10;
/// A ProxyCommand or a ControlPersist master may hold stderr open after ssh has ended.
const STDERR_WAIT: Duration = Duration::from_millis(100);

pub fn split(mut process: Child, log: PathBuf, login: oneshot::Sender<()>) -> (Input, Output) {
    let (stdin, stdout, stderr) = (process.stdin.take(), process.stdout.take(), process.stderr.take());
    (Input(stdin), Output { process, stdout, stderr, last_stderr: Bytes::new(), log, login: Some(login) })
}

pub struct Input(Option<ChildStdin>);

impl Input {
    /// `None` ends the input. A failure shows in the output.
    pub async fn write(&mut self, bytes: Option<Bytes>) {
        match self.0.as_mut().zip(bytes) {
            Some((stdin, bytes)) => drop(stdin.write_all(&bytes).await),
            None => self.0 = None,
        }
    }
}

pub struct Output {
    process: Child,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    last_stderr: Bytes,
    log: PathBuf,
    /// Dropped at the first sign that the login is over.
    login: Option<oneshot::Sender<()>>,
}

impl Output {
    pub async fn next(&mut self) -> Result<Event> {
        let event = self.read().await;
        self.login = None;
        event
    }

    async fn read(&mut self) -> Result<Event> {
        while self.stdout.is_some() || self.stderr.is_some() {
            let only_stderr = self.stdout.is_none();
            let abandoned = async {
                let _ = self.process.wait().await;
                tokio::time::sleep(STDERR_WAIT).await;
            };
            tokio::select! {
                biased;
                chunk = read_chunk(&mut self.stderr) => if let Some(bytes) = chunk {
                    self.last_stderr = bytes.clone();
                    return Ok(Event::Stderr(bytes));
                },
                chunk = read_chunk(&mut self.stdout) => if let Some(bytes) = chunk {
                    return Ok(Event::Stdout(bytes));
                },
                () = abandoned, if only_stderr => break,
            }
        }
        self.stderr = None;
        match self.process.wait().await.ok().and_then(|status| status.code()) {
            Some(SSH_FAILED) => self.explain(),
            Some(status) => Ok(Event::Exit(status)),
            None => Err(Error::new(ErrorKind::ConnectionLost, "ssh was killed")),
        }
    }

    /// A log that we cannot interpret is passed on, as ssh would have printed it.
    fn explain(&mut self) -> Result<Event> {
        let log = read_log(&std::mem::take(&mut self.log));
        let stderr = String::from_utf8_lossy(&self.last_stderr);
        // ssh reports this one failure on stderr alone.
        let hung_up = stderr.lines().find(|line| line.starts_with("Connection to ") && line.ends_with("remote host."));
        match failure(&log).or_else(|| failure(hung_up?)) {
            // A jump host's complaint is on stderr.
            Some(error) if error.kind == ErrorKind::Handshake && !stderr.is_empty() => {
                Err(error.reworded(|why| format!("{}\n{why}", stderr.trim())))
            }
            Some(error) => Err(error),
            None if log.is_empty() => Ok(Event::Exit(SSH_FAILED)),
            None => Ok(Event::Stderr(log.into())),
        }
    }
}

/// At its end the pipe is taken away, and the next call waits for ever.
async fn read_chunk(pipe: &mut Option<impl AsyncRead + Unpin>) -> Option<Bytes> {
    let Some(open) = pipe else { return std::future::pending().await };
    let mut buffer = BytesMut::with_capacity(READ_BYTES);
    if matches!(open.read_buf(&mut buffer).await, Ok(0) | Err(_)) {
        *pipe = None;
        return None;
    }
    Some(Bytes::copy_from_slice(&buffer))
}
