//! The publisher and the request server: connections and frames. What the bytes mean is decided elsewhere.

mod limits;

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use limits::Limits;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::BufReader;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::{Master, lock, requests};
use crate::base::{Context, Error, Result};
use crate::master::bus::ByteSize;
use crate::transport::serve;
use crate::transport::zmq::zmtp::{self, Arrival, Header, refusal};
use limits::MAX_MESSAGE_BYTES;

const BACKLOG: i32 = 8192;
const READ_BUFFER_BYTES: usize = 2048;
const KEEPALIVE: Duration = Duration::from_secs(60);
const MOST_SUBSCRIPTIONS: usize = 8;
/// How long a request is still worked on after its sender has hung up.
const AFTER_HANG_UP: Duration = Duration::from_secs(1);

type Reader = zmtp::Reader<BufReader<OwnedReadHalf>>;
type Writer = zmtp::Writer<OwnedWriteHalf>;

#[derive(Clone, Copy)]
pub enum Port {
    Publisher,
    Requests,
}

pub struct Publication {
    /// With `zmq_filtering`, a copy goes out under each.
    pub topics: Option<BTreeSet<String>>,
    pub body: Vec<u8>,
}

impl ByteSize for Publication {
    fn bytes(&self) -> usize {
        self.body.len() + self.topics.iter().flatten().map(String::len).sum::<usize>()
    }
}

/// `key` is the setting that names the port.
pub fn bind(address: SocketAddr, key: &str) -> Result<std::net::TcpListener> {
    let listen = || -> io::Result<Socket> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG).map(|()| socket)
    };
    match listen() {
        Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => {
            Err(Error::config(format!("port {} of {} is in use", address.port(), address.ip()))
                .hint(format!("stop the other master, or change `{key}`; `ss -ltnp` shows who has it")))
        }
        bound => bound
            .map(Into::into)
            .context(|| format!("cannot listen on {address}"))
            .map_err(|error| error.hint(format!("see `interface` and `{key}`"))),
    }
}

pub async fn accept(master: Arc<Master>, listener: TcpListener, port: Port) {
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(connection) => connection,
            Err(cause) => {
                master.warnings.note(format_args!("A connection could not be taken: {cause}"));
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let address = peer.ip().to_canonical();
        let (mut slot, is_full) = master.limits.slot(address);
        if is_full {
            master.warnings.note(format_args!("There are too many connections; is the limit on open files too low?"));
        }
        let master = master.clone();
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = converse(&master, stream, address, port) => ended,
                _ = &mut slot.lost => Ok(()),
            };
            if let Err(cause) = ended
                && matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::TimedOut)
            {
                master.warnings.note(format_args!("Closed a connection from {address}: {cause}"));
            }
        });
        // An ousted connection gives its descriptor back only once its task has run.
        tokio::task::yield_now().await;
    }
}

async fn converse(master: &Arc<Master>, stream: TcpStream, address: IpAddr, port: Port) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    let (reader, writer) = stream.into_split();
    let (reader, writer) =
        (zmtp::Reader::new(BufReader::with_capacity(READ_BUFFER_BYTES, reader)), Writer::new(writer));
    match port {
        Port::Publisher => publish(master, reader, &writer).await,
        Port::Requests => answer(master, reader, &writer, address).await,
    }
}

/// Jobs are queued from before the handshake, so a minion that has shaken hands misses none.
async fn publish(master: &Master, mut reader: Reader, writer: &Writer) -> io::Result<()> {
    let mut publications = master.subscribers.join(|_| true);
    reader.shake_hands(writer, "PUB", &["SUB", "XSUB"]).await?;
    let prefixes = Mutex::new(Vec::new());
    let listening = async {
        loop {
            let prefix = match reader.next(writer).await? {
                Arrival::Subscription(prefix) => Some(prefix),
                Arrival::Pong => None,
                Arrival::Frame(header) => reader.small_body(header).await?.strip_prefix(&[1]).map(<[u8]>::to_vec),
            };
            let mut prefixes = lock(&prefixes);
            prefixes.extend(prefix.filter(|prefix| prefix.len() <= serve::TOPIC_BYTES));
            prefixes.truncate(MOST_SUBSCRIPTIONS);
        }
    };
    let sending = async {
        while let Some(publication) = publications.next().await {
            let Some(topics) = &publication.topics else {
                writer.send(&publication.body).await?;
                continue;
            };
            for topic in topics {
                if lock(&prefixes).iter().any(|prefix| topic.as_bytes().starts_with(prefix)) {
                    let lead = zmtp::message(&[topic.as_bytes(), &[]]);
                    writer.send_after(&lead[..lead.len() - 2], &publication.body).await?;
                }
            }
        }
        Err(refusal("it does not take its jobs"))
    };
    tokio::select! {
        ended = listening => ended,
        ended = sending => ended,
    }
}

impl Publication {
    /// Framed once, for all subscribers.
    pub fn new(topics: Option<BTreeSet<String>>, body: &[u8]) -> Self {
        Self { topics, body: zmtp::message(&[body]) }
    }
}

/// One request at a time is worked on. Reading goes on meanwhile, to answer pings and to notice a peer that gave up.
async fn answer(master: &Arc<Master>, mut reader: Reader, writer: &Writer, address: IpAddr) -> io::Result<()> {
    reader.shake_hands(writer, "ROUTER", &["REQ", "DEALER"]).await?;
    let (received, mut waiting) = mpsc::channel(1);
    let reading = async {
        loop {
            if reader.next(writer).await? != Arrival::Frame(Header { has_more: true, length: 0 }) {
                return Err(refusal("its request does not start with an empty frame"));
            }
            let Arrival::Frame(header @ Header { has_more: false, length }) = reader.next(writer).await? else {
                return Err(refusal("its request has too many frames"));
            };
            let Ok(place) = received.reserve().await else { return Ok(()) };
            if length > MAX_MESSAGE_BYTES {
                let limit = MAX_MESSAGE_BYTES >> 20;
                master.warnings.note(format_args!("Refused {length} bytes from {address}; the limit is {limit} MiB"));
                reader.skip(header).await?;
                place.send(None);
            } else {
                let room = master.limits.room_for(address, length).await;
                place.send(Some((reader.body(header).await?, room)));
            }
        }
    };
    let mut answering = std::pin::pin!(async {
        while let Some(request) = waiting.recv().await {
            let reply = match request {
                Some((bytes, room)) => requests::answer(master, bytes, room, address).await,
                None => serve::too_large().into(),
            };
            writer.send(&zmtp::message(&[&[], &reply.bytes])).await?;
        }
        Ok(())
    });
    let ended = tokio::select! {
        ended = reading => ended,
        ended = &mut answering => return ended,
    };
    drop(received);
    let _ = tokio::time::timeout(AFTER_HANG_UP, answering).await;
    ended
}
