//! The two halves of a channel that the keeper relays.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::Event;
use crate::base::{Error, ErrorKind, Result};
use crate::ssh::keeper_protocol::{FromKeeper, Reader, ToKeeper, Writer};

/// The most that the keeper holds of a channel's input.
const PIECE_BYTES: usize = 256 << 10;

/// What a borrowed login shares with its channels.
pub struct Notes {
    pub key_change: OnceLock<Error>,
    pub may_need_terminal: bool,
}

impl Notes {
    pub fn explain(&self, error: Error) -> Error {
        let is_login = matches!(error.kind, ErrorKind::LoginRefused | ErrorKind::Unreachable | ErrorKind::Handshake);
        if !self.may_need_terminal || !is_login {
            return error;
        }
        let before = error.hint.as_ref().map(|hint| format!("{hint}; ")).unwrap_or_default();
        error.hint(format!(
            "{before}with --persist, ssh and a ProxyCommand cannot ask questions: use ssh-add, or --persist 0"
        ))
    }
}

pub fn lost() -> Error {
    Error::new(ErrorKind::ConnectionLost, "Connection lost: the process that kept it has ended")
}

pub struct Input(pub Writer);

impl Input {
    /// `None` ends the input. A failure shows in the output.
    pub async fn write(&mut self, bytes: Option<Bytes>) {
        let Some(bytes) = bytes else { return drop(self.0.send(ToKeeper::EndOfInput).await) };
        for piece in bytes.chunks(PIECE_BYTES) {
            if self.0.send(ToKeeper::Input { bytes: piece.into() }).await.is_err() {
                break;
            }
        }
    }

    pub async fn park(&mut self, note: String) {
        let _ = self.0.send(ToKeeper::Park { note }).await;
    }
}

pub struct Output(pub Reader, pub Arc<Notes>);

impl Output {
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            return match self.0.receive().await {
                Ok(FromKeeper::KeyChanged { error }) => {
                    self.1.key_change.get_or_init(|| error);
                    continue;
                }
                Ok(FromKeeper::Stdout { bytes }) => Ok(Event::Stdout(bytes.into())),
                Ok(FromKeeper::Stderr { bytes }) => Ok(Event::Stderr(bytes.into())),
                Ok(FromKeeper::Exit { status }) => Ok(Event::Exit(status)),
                Ok(FromKeeper::Failed { error }) => Err(self.1.explain(error)),
                _ => Err(lost()),
            };
        }
    }
}
