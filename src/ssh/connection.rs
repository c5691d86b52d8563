//! A login on one host.

use super::Channel;
use super::openssh::OpenSsh;
use super::session::Session;
use crate::value::Result;

/// Dropping it cuts the connection; `close` says goodbye first.
pub struct Connection(pub(super) Carrier);

pub enum Carrier {
    Native(Box<Session>),
    OpenSsh(Box<OpenSsh>),
}

impl Connection {
    /// Hands `command` to the user's login shell.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        match &self.0 {
            Carrier::Native(session) => session.exec(command, pty).await,
            Carrier::OpenSsh(program) => program.exec(command, pty).await,
        }
    }

    /// False if it is not known, as with the system's ssh.
    pub fn used_password(&self) -> bool {
        matches!(&self.0, Carrier::Native(session) if session.used_password)
    }

    /// Whether the host is a container or virtual machine that is reached on this machine's loopback.
    pub fn is_local(&self) -> bool {
        matches!(&self.0, Carrier::Native(session) if session.is_local)
    }

    pub fn is_native(&self) -> bool {
        matches!(self.0, Carrier::Native(_))
    }

    pub fn host_key_fingerprint(&self) -> Option<String> {
        let Carrier::Native(session) = &self.0 else { return None };
        Some(session.host_key.fingerprint.clone())
    }

    /// Fails if the host's key has changed and `-i` let that pass. Such a host must get no password, not even sudo's.
    /// With the system's ssh, this is known only once a command has answered.
    pub fn check_verified(&self) -> Result<()> {
        match &self.0 {
            Carrier::Native(session) => session.host_key.doubt.clone().map_or(Ok(()), Err),
            Carrier::OpenSsh(program) => program.check_verified(),
        }
    }

    pub async fn close(self) {
        if let Carrier::Native(session) = self.0 {
            session.close().await;
        }
    }
}
