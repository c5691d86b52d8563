//! ZeroMQ sockets. No other place names the library.
//!
//! A socket here is one connection: once that is lost, the caller decides whether and where to make another.

mod subscriber;
pub mod zmtp;

use std::net::SocketAddr;
use std::time::Duration;

use omq_tokio::{DisconnectReason, Message, MonitorEvent, MonitorStream, Options, ReconnectPolicy, Socket, SocketType};
pub use subscriber::Subscriber;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::value::{Error, ErrorKind, Result, text};

const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// Further messages wait at the sender.
const MAX_QUEUED_MESSAGES: u32 = 16;
/// The library tells of a failed connection only by announcing its next attempt.
const NEXT_ATTEMPT: Duration = Duration::from_secs(24 * 60 * 60);

struct Connection {
    socket: Socket,
    events: MonitorStream,
}

impl Connection {
    async fn open(peer: SocketAddr, patience: Duration) -> Result<Self> {
        let options = Options {
            max_message_size: Some(MAX_MESSAGE_BYTES),
            recv_hwm: MAX_QUEUED_MESSAGES,
            send_hwm: MAX_QUEUED_MESSAGES,
            reconnect: ReconnectPolicy::Fixed(NEXT_ATTEMPT),
            handshake_timeout: None,
            ..Options::default()
        };
        let socket = Socket::try_new(SocketType::Dealer, options).map_err(lost)?;
        let mut events = socket.monitor();
        socket.connect(format!("tcp://{peer}").as_str()).await.map_err(lost)?;
        let handshake = async {
            loop {
                match events.recv().await.map_err(lost)? {
                    MonitorEvent::HandshakeSucceeded { .. } => return Ok(()),
                    MonitorEvent::HandshakeFailed { reason, .. } => return Err(not_zeromq(&reason)),
                    MonitorEvent::ConnectDelayed { .. } | MonitorEvent::ConnectStopped { .. } => {
                        return Err(diagnose(peer).await);
                    }
                    _ => {}
                }
            }
        };
        timeout(patience, handshake).await.map_err(|_| silent(patience))??;
        Ok(Self { socket, events })
    }

    /// Nothing is lost if this is dropped before it ends.
    async fn receive(&mut self) -> Result<Message> {
        loop {
            tokio::select! {
                biased;
                message = self.socket.recv() => return message.map_err(lost),
                event = self.events.recv() => match event.map_err(lost)? {
                    MonitorEvent::Disconnected { reason: DisconnectReason::Error(reason), .. } => {
                        return Err(lost(reason));
                    }
                    MonitorEvent::Disconnected { .. } => return Err(lost("the other end closed it")),
                    _ => {}
                },
            }
        }
    }
}

fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::ConnectionLost, format!("the connection was lost: {cause}"))
}

fn silent(patience: Duration) -> Error {
    Error::new(ErrorKind::Unreachable, format!("no answer within {} s", patience.as_secs_f64()))
}

fn not_zeromq(reason: &str) -> Error {
    Error::new(ErrorKind::Handshake, format!("the ZeroMQ handshake failed: {reason}"))
        .hint("is this the right port, and is the master's `transport` zeromq?")
}

/// The library keeps the system's reason to itself, so this asks again.
async fn diagnose(peer: SocketAddr) -> Error {
    match TcpStream::connect(peer).await {
        Err(cause) => Error::new(ErrorKind::Unreachable, text::os_error(&cause)),
        Ok(_) => Error::new(ErrorKind::Unreachable, "the connection failed, though the port is open now"),
    }
}

/// Asks one question at a time.
pub struct Requester(Connection);

impl Requester {
    pub async fn connect(peer: SocketAddr, patience: Duration) -> Result<Self> {
        Connection::open(peer, patience).await.map(Self)
    }

    /// After an error a late reply may still come, so the requester must not be used again.
    pub async fn ask(&mut self, question: Vec<u8>, patience: Duration) -> Result<Vec<u8>> {
        let exchange = async {
            self.0.socket.send(Message::multipart([Vec::new(), question])).await.map_err(lost)?;
            let reply = self.0.receive().await?;
            match (reply.len(), reply.get(0), reply.get(1)) {
                (2, Some([]), Some(body)) => Ok(body.to_vec()),
                (count, ..) => Err(Error::protocol(format!("a reply has {count} frames in an unknown form"))),
            }
        };
        timeout(patience, exchange).await.map_err(|_| silent(patience))?
    }
}
