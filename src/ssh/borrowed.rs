//! A login that a command has borrowed from the keeper.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::base::Result;
use crate::ssh::Channel;
use crate::ssh::channel::kept::{self, Notes};
use crate::ssh::keeper_protocol::messages::Facts;
use crate::ssh::keeper_protocol::{FromKeeper, Reader, ToKeeper, Writer, socket};

/// For the answers that wait for no login. A keeper that has been suspended must not hang every command.
pub const TIMEOUT: Duration = Duration::from_secs(20);

pub async fn exchange(path: &Path, message: ToKeeper) -> io::Result<(FromKeeper, Reader, Writer)> {
    let (mut reader, writer) = socket::call(path, message).await?;
    Ok((reader.receive().await?, reader, writer))
}

/// A login of the keeper's. Dropping it closes the login; `release` gives it back.
pub struct Borrowed {
    pub facts: Facts,
    pub notes: Arc<Notes>,
    pub path: PathBuf,
    pub lease: u64,
    pub reader: Reader,
    pub writer: Writer,
}

impl Borrowed {
    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        let opened = self.open(ToKeeper::Exec { lease: self.lease, command: command.into(), pty }).await?;
        opened.map(|(channel, _)| channel).ok_or_else(kept::lost)
    }

    pub async fn resume(&self) -> Result<Option<(Channel, String)>> {
        self.open(ToKeeper::Resume { lease: self.lease }).await
    }

    pub async fn unpark(&self) -> Result<()> {
        self.open(ToKeeper::Unpark { lease: self.lease }).await.map(drop)
    }

    async fn open(&self, call: ToKeeper) -> Result<Option<(Channel, String)>> {
        match exchange(&self.path, call).await.map_err(|_| kept::lost())? {
            (FromKeeper::Opened { note }, reader, writer) => {
                Ok(Some((Channel::kept(reader, writer, self.notes.clone()), note)))
            }
            (FromKeeper::Failed { error }, ..) => Err(error),
            _ => Ok(None),
        }
    }

    /// Waits until the next command could have it.
    pub async fn release(mut self) {
        if self.writer.send(ToKeeper::Release).await.is_ok() {
            let _ = timeout(TIMEOUT, self.reader.receive::<FromKeeper>()).await;
        }
    }
}
