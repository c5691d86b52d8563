//! The two halves of a channel on a connection of our own.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio::sync::watch;

use super::Event;
use crate::base::{Error, ErrorKind, Result};
use crate::ssh::handler::{Shared, lost};

/// What ssh exits with when it was told no status.
const UNKNOWN_STATUS: i32 = 255;

/// A write of more than this is paced, if the host is near. On a longer line, waiting for it would leave the line idle.
const LARGE_BYTES: usize = 2 << 20;
/// Larger than what sshd lets pass without reporting its window.
const PIECE_BYTES: usize = 128 << 10;
/// A host that takes longer to report is slow, and gets the rest at once.
const PACE_TIMEOUT: Duration = Duration::from_millis(150);

pub fn split(channel: russh::Channel<Msg>, host: String, shared: Arc<Shared>, is_near: bool) -> (Input, Output) {
    let ((reader, writer), (reports, window)) = (channel.split(), watch::channel(0));
    (
        Input { writer: Arc::new(writer), window, is_near },
        Output { reader, reports, status: None, saw_eof: false, host, shared },
    )
}

pub struct Input {
    writer: Arc<ChannelWriteHalf<Msg>>,
    /// How much more the host would take, when it last said.
    window: watch::Receiver<u32>,
    is_near: bool,
}

impl Input {
    /// `None` ends the input. A failure shows in the output.
    pub async fn write(&mut self, bytes: Option<Bytes>) {
        let _ = match bytes {
            Some(bytes) if self.is_near && bytes.len() > LARGE_BYTES => self.write_paced(bytes).await,
            Some(bytes) => self.writer.data_bytes(bytes).await,
            None => self.writer.eof().await,
        };
    }

    pub async fn resize(&self, (columns, rows): (u16, u16)) {
        let _ = self.writer.window_change(columns.into(), rows.into(), 0, 0).await;
    }

    /// sshd copies all that its command has not yet read for each packet that adds to it. A full window of that
    /// costs the host more than unpacking the thin does, so this keeps only a few pieces ahead.
    async fn write_paced(&mut self, mut bytes: Bytes) -> Result<(), russh::Error> {
        let mut widest = 0;
        while bytes.len() > PIECE_BYTES {
            self.window.mark_unchanged();
            self.writer.data_bytes(bytes.split_to(PIECE_BYTES)).await?;
            let caught_up = async {
                while self.window.changed().await.is_ok() {
                    let now = *self.window.borrow();
                    widest = now.max(widest);
                    if (widest - now) as usize <= PIECE_BYTES {
                        break;
                    }
                }
            };
            if tokio::time::timeout(PACE_TIMEOUT, caught_up).await.is_err() {
                break;
            }
        }
        self.writer.data_bytes(bytes).await
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        let writer = self.writer.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { writer.close().await });
        }
    }
}

pub struct Output {
    reader: ChannelReadHalf,
    reports: watch::Sender<u32>,
    /// It may arrive before the last output.
    status: Option<i32>,
    saw_eof: bool,
    host: String,
    shared: Arc<Shared>,
}

impl Output {
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(status) = self.status.filter(|_| self.saw_eof) {
                return Ok(Event::Exit(status));
            }
            match self.reader.wait().await.ok_or_else(|| lost(&self.host, &self.shared))? {
                ChannelMsg::Data { data } => return Ok(Event::Stdout(data)),
                ChannelMsg::ExtendedData { data, .. } => return Ok(Event::Stderr(data)),
                ChannelMsg::ExitStatus { exit_status } => {
                    self.status = exit_status.try_into().ok().or(Some(UNKNOWN_STATUS))
                }
                ChannelMsg::ExitSignal { signal_name, .. } => self.status = Some(signal_status(&signal_name)),
                ChannelMsg::WindowAdjusted { new_size } => self.reports.send_modify(|window| *window = new_size),
                ChannelMsg::Eof => self.saw_eof = true,
                ChannelMsg::Close => return Ok(Event::Exit(self.status.unwrap_or(UNKNOWN_STATUS))),
                ChannelMsg::Failure => {
                    return Err(Error::new(ErrorKind::LoginRefused, format!("{} refused to run a command", self.host)));
                }
                _ => {}
            }
        }
    }
}

/// With Linux's numbers.
fn signal_status(signal: &Sig) -> i32 {
    128 + match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::USR1 => 10,
        Sig::SEGV => 11,
        Sig::Custom(name) if name == "USR2" => 12,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        Sig::Custom(_) => return UNKNOWN_STATUS,
    }
}
