//! Connecting to a master's port, and the words for what goes wrong with it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::net::TcpStream;

use super::framing::{Framing, Side};
use super::stream::Connection;
use super::tls;
use crate::base::config::{Setting, Settings};
use crate::base::{Error, ErrorKind, Result, text};

/// How a silent peer is probed.
const PROBES: (u32, Duration) = (3, Duration::from_secs(5));

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Protocol {
    #[default]
    ZeroMq,
    Tcp,
}

impl Protocol {
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::ZeroMq, Self::Tcp].into_iter().find(|known| known.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ZeroMq => "zeromq",
            Self::Tcp => "tcp",
        }
    }

    /// From `transport`.
    pub fn read(settings: &Settings) -> Result<Self> {
        let parse = |setting: &Setting| setting.parsed("zeromq or tcp; natron has no other", Self::from_name);
        Ok(settings.get("transport").map(parse).transpose()?.flatten().unwrap_or_default())
    }
}

/// How a minion reaches its masters.
pub struct Connector {
    pub protocol: Protocol,
    tls: Option<tls::Client>,
}

impl Connector {
    pub fn read(settings: &Settings) -> Result<Self> {
        let (protocol, ssl) = (Protocol::read(settings)?, settings.get("ssl").filter(|it| tls::is_on(it)));
        match ssl {
            Some(setting) if protocol == Protocol::ZeroMq => Err(tls::needs_tcp(setting)),
            _ => Ok(Self { protocol, tls: ssl.map(tls::Client::read).transpose()? }),
        }
    }

    /// `host` is the name that `peer` was found by. No transfer is given up before `limit`, and after `idle` the system
    /// probes whether the peer is still there.
    pub(super) async fn open<F: Framing>(
        &self,
        (host, peer): (&str, SocketAddr),
        side: Side,
        limit: Duration,
        idle: Option<Duration>,
    ) -> Result<Connection> {
        let unreachable = |cause| Error::new(ErrorKind::Unreachable, text::os_error(&cause));
        let stream = TcpStream::connect(peer).await.map_err(unreachable)?;
        stream.set_nodelay(true).map_err(lost)?;
        idle.map_or(Ok(()), |idle| keep_alive(&stream, idle)).map_err(lost)?;
        let failed = |what: &str, cause: io::Error| {
            Error::new(ErrorKind::Handshake, format!("the {what} handshake failed: {}", text::os_error(&cause)))
        };
        let mut connection = match &self.tls {
            Some(tls) => Box::pin(tls.secure(stream, host, peer.ip())).await.map_err(|cause| {
                failed("TLS", cause)
                    .hint("see `ssl` at both ends; the master's certificate must name its host or address")
            })?,
            None => Connection::plain(stream),
        };
        connection.allow(limit);
        F::shake_hands(&mut connection, side).await.map_err(|cause| {
            failed("ZeroMQ", cause).hint("is this the right port, and is the master's `transport` zeromq?")
        })?;
        Ok(connection)
    }
}

fn keep_alive(stream: &TcpStream, idle: Duration) -> rustix::io::Result<()> {
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, idle.clamp(Duration::from_secs(1), Duration::from_secs(7200)))?;
    sockopt::set_tcp_keepcnt(stream, PROBES.0)?;
    sockopt::set_tcp_keepintvl(stream, PROBES.1)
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
