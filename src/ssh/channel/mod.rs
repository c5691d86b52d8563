//! One running command.

pub mod diagnosis;
pub(super) mod kept;
mod native;
mod program;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tokio::process::Child;
use tokio::sync::oneshot;

use super::handler::Shared;
use super::keeper_protocol::{Reader, Writer};
use crate::base::{Error, ErrorKind, Result};

/// The most that a host may print while it leaves our input unread.
const MAX_UNREAD_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Stdout(Bytes),
    Stderr(Bytes),
    /// Comes after all output. Death by a signal is 128 plus its number.
    Exit(i32),
}

/// Dropping it closes the command's input and output. One that is kept but left unread stalls its connection.
pub struct Channel {
    input: Input,
    output: Output,
    /// What arrived during a `send`.
    unread: VecDeque<Event>,
    unread_bytes: usize,
    ending: Option<Result<Event>>,
}

impl Channel {
    pub(super) fn native(
        channel: russh::Channel<russh::client::Msg>,
        host: String,
        shared: Arc<Shared>,
        is_near: bool,
    ) -> Self {
        let (input, output) = native::split(channel, host, shared, is_near);
        Self::new(Input::Native(input), Output::Native(output))
    }

    pub(super) fn program(process: Child, log: PathBuf, login: oneshot::Sender<()>) -> Self {
        let (input, output) = program::split(process, log, login);
        Self::new(Input::Program(input), Output::Program(Box::new(output)))
    }

    pub(super) fn kept(reader: Reader, writer: Writer, notes: Arc<kept::Notes>) -> Self {
        Self::new(Input::Kept(kept::Input(writer)), Output::Kept(kept::Output(reader, notes)))
    }

    /// On a kept connection, leaves the command running for [`super::Connection::resume`], which also gives the note.
    pub async fn park(&mut self, note: String) {
        if let Input::Kept(input) = &mut self.input {
            input.park(note).await;
        }
    }

    /// For the channel of [`super::Connection::interact`].
    pub async fn resize(&mut self, size: (u16, u16)) {
        if let Input::Native(input) = &self.input {
            input.resize(size).await;
        }
    }

    fn new(input: Input, output: Output) -> Self {
        Self { input, output, unread: VecDeque::new(), unread_bytes: 0, ending: None }
    }

    /// Input for a command that has ended is dropped: `recv` tells what became of it.
    pub async fn send(&mut self, bytes: Bytes) -> Result<()> {
        self.write(Some(bytes)).await
    }

    pub async fn send_eof(&mut self) -> Result<()> {
        self.write(None).await
    }

    /// Cancel-safe. Once the command has ended, every call says so again.
    pub async fn recv(&mut self) -> Result<Event> {
        if let Some(event) = self.unread.pop_front() {
            self.unread_bytes -= size(&event);
            return Ok(event);
        }
        if let Some(ending) = &self.ending {
            return ending.clone();
        }
        let next = self.output.next().await;
        if is_last(&next) {
            self.ending = Some(next.clone());
        }
        next
    }

    /// Reads while it writes, or both sides could wait for each other for ever.
    async fn write(&mut self, bytes: Option<Bytes>) -> Result<()> {
        let mut written = std::pin::pin!(self.input.write(bytes));
        while self.ending.is_none() {
            let next = tokio::select! {
                biased;
                () = &mut written => break,
                next = self.output.next() => next,
            };
            match next {
                last if is_last(&last) => self.ending = Some(last),
                output => {
                    let event = output?;
                    self.unread_bytes += size(&event);
                    self.unread.push_back(event);
                }
            }
            if self.unread_bytes > MAX_UNREAD_BYTES {
                let message = format!("the host printed over {} MiB without reading its input", MAX_UNREAD_BYTES >> 20);
                return Err(Error::new(ErrorKind::OutputTooLarge, message));
            }
        }
        Ok(())
    }
}

enum Input {
    Native(native::Input),
    Program(program::Input),
    Kept(kept::Input),
}

impl Input {
    async fn write(&mut self, bytes: Option<Bytes>) {
        match self {
            Self::Native(input) => input.write(bytes).await,
            Self::Program(input) => input.write(bytes).await,
            Self::Kept(input) => input.write(bytes).await,
        }
    }
}

enum Output {
    Native(native::Output),
    Program(Box<program::Output>),
    Kept(kept::Output),
}

impl Output {
    async fn next(&mut self) -> Result<Event> {
        match self {
            Self::Native(output) => output.next().await,
            Self::Program(output) => output.next().await,
            Self::Kept(output) => output.next().await,
        }
    }
}

fn is_last(next: &Result<Event>) -> bool {
    matches!(next, Ok(Event::Exit(_)) | Err(_))
}

fn size(event: &Event) -> usize {
    size_of::<Event>()
        + match event {
            Event::Stdout(bytes) | Event::Stderr(bytes) => bytes.len(),
            Event::Exit(_) => 0,
        }
}
