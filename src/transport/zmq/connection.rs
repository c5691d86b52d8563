//! Connecting to a master's port, and the words for what goes wrong with it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::zmtp::{self, Header, refusal};
use crate::base::{Error, ErrorKind, Result, text};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;

pub struct Connection {
    pub reader: zmtp::Reader<BufReader<OwnedReadHalf>>,
    pub writer: zmtp::Writer<OwnedWriteHalf>,
}

impl Connection {
    /// `own` is our socket type; the peer must have one of `partners`. No transfer is given up before `limit`.
    pub async fn open(peer: SocketAddr, own: &str, partners: &[&str], limit: Duration) -> Result<Self> {
        let unreachable = |cause| Error::new(ErrorKind::Unreachable, text::os_error(&cause));
        let stream = TcpStream::connect(peer).await.map_err(unreachable)?;
        stream.set_nodelay(true).map_err(lost)?;
        let (reader, writer) = stream.into_split();
        let mut connection =
            Self { reader: zmtp::Reader::new(BufReader::new(reader)), writer: zmtp::Writer::new(writer) };
        connection.allow(limit);
        connection.reader.shake_hands(&connection.writer, own, partners).await.map_err(|cause| {
            Error::new(ErrorKind::Handshake, format!("the ZeroMQ handshake failed: {}", text::os_error(&cause)))
                .hint("is this the right port, and is the master's `transport` zeromq?")
        })?;
        Ok(connection)
    }

    pub fn allow(&mut self, limit: Duration) {
        self.reader.grace = limit + zmtp::GRACE;
        self.writer.grace = self.reader.grace;
    }
}

pub fn within_limit(header: Header) -> io::Result<Header> {
    if header.length > MAX_MESSAGE_BYTES { Err(refusal("message too large")) } else { Ok(header) }
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::ConnectionLost, format!("the connection was lost: {cause}"))
}

pub fn silent(waited: Duration) -> Error {
    Error::new(ErrorKind::Unreachable, format!("no answer within {} s", waited.as_secs_f64()))
}

pub fn broken(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => lost("the other end closed it"),
        io::ErrorKind::TimedOut => lost("the other end has fallen silent"),
        _ => lost(text::os_error(&cause)),
    }
}
