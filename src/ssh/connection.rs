//! A login on one host.

use super::Channel;
use super::session::Session;
use crate::value::Result;

/// Dropping it cuts the connection; `close` says goodbye first.
pub struct Connection(pub(super) Session);

impl Connection {
    /// Hands `command` to the user's login shell.
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        self.0.exec(command, pty).await
    }

    pub fn used_password(&self) -> bool {
        self.0.used_password
    }

    pub fn is_native(&self) -> bool {
        true
    }

    pub fn host_key_fingerprint(&self) -> Option<String> {
        Some(self.0.host_key.fingerprint.clone())
    }

    /// Fails if the host's key has changed and `-i` let that pass. Such a host must get no password, not even sudo's.
    pub fn check_verified(&self) -> Result<()> {
        self.0.host_key.doubt.clone().map_or(Ok(()), Err)
    }

    pub async fn close(self) {
        self.0.close().await;
    }
}
