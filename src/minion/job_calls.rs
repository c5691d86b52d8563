//! The calls by which a job's process reaches the daemon, at both ends.

use std::io;
use std::os::unix::net as blocking;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::base::{Context, Result, message};
use crate::host::minion_socket::with_path;
use crate::thin::protocol::{self, FromThin, HEADER_BYTES, ToThin};

pub const SOCKET: &str = "jobs.sock";

/// A job may be older than the daemon. Raise this when a frame keeps its shape but changes its meaning.
pub const PROTOCOL: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call {
    Ask {
        protocol: u32,
        master: String,
        request: FromThin,
    },
    /// The return is in the outbox, or here if it could not be written.
    Finished {
        jid: String,
        #[serde(with = "serde_bytes")]
        unsaved: Option<Vec<u8>>,
    },
}

/// Makes a call, from a job's process. Any answer comes on the result.
pub fn call(cache_dir: &Path, call: Call) -> io::Result<blocking::UnixStream> {
    let stream = with_path(cache_dir, SOCKET, blocking::UnixStream::connect)?;
    protocol::write_frame(&mut io::BufWriter::new(&stream), call)?;
    Ok(stream)
}

pub struct Caller(pub UnixStream);

impl Caller {
    pub async fn receive(&mut self) -> Result<Call> {
        let (doing, mut header, mut body) = (|| "cannot read it", [0; HEADER_BYTES], Vec::new());
        self.0.read_exact(&mut header).await.context(doing)?;
        let length = protocol::frame_length(header, u64::MAX)?;
        (&mut self.0).take(length as u64).read_to_end(&mut body).await.context(doing)?;
        message::read(&body)
    }

    pub async fn send(&mut self, message: ToThin) -> Result<()> {
        let (doing, mut frame) = (|| "cannot answer a job", Vec::new());
        protocol::write_frame(&mut frame, message).context(doing)?;
        self.0.write_all(&frame).await.context(doing)
    }
}
