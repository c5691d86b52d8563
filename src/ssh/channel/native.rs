//! The two halves of a channel on a connection of our own.

use std::sync::Arc;

use bytes::Bytes;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};

use super::Event;
use crate::ssh::handler::Shared;
use crate::ssh::session::lost;
use crate::value::{Error, ErrorKind, Result};

/// What ssh exits with when it was told no status.
const UNKNOWN_STATUS: i32 = 255;

pub fn split(channel: russh::Channel<Msg>, host: String, shared: Arc<Shared>) -> (Input, Output) {
    let (reader, writer) = channel.split();
    (Input(Arc::new(writer)), Output { reader, status: None, saw_eof: false, host, shared })
}

pub struct Input(Arc<ChannelWriteHalf<Msg>>);

impl Input {
    /// `None` ends the input. A failure shows in the output.
    pub async fn write(&self, bytes: Option<Bytes>) {
        let _ = match bytes {
            Some(bytes) => self.0.data_bytes(bytes).await,
            None => self.0.eof().await,
        };
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        let writer = self.0.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { writer.close().await });
        }
    }
}

pub struct Output {
    reader: ChannelReadHalf,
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
