//! A login on one host.

use std::time::Duration;

use super::Channel;
use super::borrowed::Borrowed;
use super::openssh::OpenSsh;
use super::session::{Session, Terminal};
use crate::base::{Error, Result};

/// Dropping it cuts the connection; `close` says goodbye first, or gives a kept one back.
pub struct Connection(pub(super) Backend);

pub enum Backend {
    Native(Box<Session>),
    OpenSsh(Box<OpenSsh>),
    Borrowed(Box<Borrowed>),
}

pub enum Interactive {
    Started(Box<Channel>),
    /// The system's ssh has had our own terminal, and this is its exit status.
    Ended(i32),
}

impl Connection {
    /// Runs `command`, or else the login shell, for a person at a terminal.
    pub async fn interact(&self, command: Option<&str>, terminal: &Terminal) -> Result<Interactive> {
        match &self.0 {
            Backend::Native(session) => Ok(Interactive::Started(session.start(command, Some(terminal)).await?.into())),
            Backend::OpenSsh(program) => program.hand_over(command).await.map(Interactive::Ended),
            Backend::Borrowed(_) => Err(Error::unsupported("a kept connection cannot carry a shell")),
        }
    }

    /// Hands `command` to the user's login shell.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        match &self.0 {
            Backend::Native(session) => session.exec(command, pty).await,
            Backend::OpenSsh(program) => program.exec(command, pty).await,
            Backend::Borrowed(login) => login.exec(command, pty).await,
        }
    }

    /// The channel that an earlier command parked, if it has answered the call, with its note.
    pub async fn resume(&self) -> Result<Option<(Channel, String)>> {
        let Some(login) = self.borrowed().filter(|login| login.facts.is_reused) else { return Ok(None) };
        login.resume().await
    }

    /// Ends that channel's command instead.
    pub async fn unpark(&self) -> Result<()> {
        let Some(login) = self.borrowed() else { return Ok(()) };
        login.unpark().await
    }

    /// How long it may lie idle after `close`; `None` unless it is kept.
    pub fn kept_for(&self) -> Option<Duration> {
        self.borrowed().map(|login| login.facts.keep_for)
    }

    /// Whether an earlier command logged in.
    pub fn is_reused(&self) -> bool {
        self.borrowed().is_some_and(|login| login.facts.is_reused)
    }

    fn borrowed(&self) -> Option<&Borrowed> {
        if let Backend::Borrowed(login) = &self.0 { Some(login) } else { None }
    }

    /// False only if it is known to have ended.
    pub(super) fn is_open(&self) -> bool {
        !matches!(&self.0, Backend::Native(session) if !session.is_open())
    }

    /// Waits for as long as the host is silent. The system's ssh cannot be asked.
    pub async fn answers_ping(&self) -> bool {
        let Backend::Native(session) = &self.0 else { return false };
        session.handle.send_ping().await.is_ok() && session.is_open()
    }

    /// False if it is not known, as with the system's ssh.
    pub fn used_password(&self) -> bool {
        matches!(&self.0, Backend::Native(session) if session.used_password)
            || self.borrowed().is_some_and(|login| login.facts.used_password)
    }

    pub fn is_native(&self) -> bool {
        matches!(self.0, Backend::Native(_)) || self.borrowed().is_some_and(|login| login.facts.is_native)
    }

    pub fn host_key_fingerprint(&self) -> Option<String> {
        let Backend::Native(session) = &self.0 else { return self.borrowed()?.facts.fingerprint.clone() };
        Some(session.host_key.fingerprint.clone())
    }

    /// Fails if the host's key has changed and `-i` let that pass. Such a host must get no password, not even sudo's.
    /// With the system's ssh, this is known only once a command has answered.
    pub fn check_verified(&self) -> Result<()> {
        match &self.0 {
            Backend::Native(session) => session.host_key.key_change.clone().map_or(Ok(()), Err),
            Backend::OpenSsh(program) => program.check_verified(),
            Backend::Borrowed(login) => login.notes.key_change.get().cloned().map_or(Ok(()), Err),
        }
    }

    pub async fn close(self) {
        match self.0 {
            Backend::Native(session) => session.close().await,
            Backend::OpenSsh(_) => {}
            Backend::Borrowed(login) => login.release().await,
        }
    }
}
