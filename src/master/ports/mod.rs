//! The publisher and the request server: connections and frames. What the bytes mean is decided elsewhere.

mod endpoints;
mod limits;
mod publisher;
mod responder;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use endpoints::Endpoint;
pub use limits::Limits;
pub use publisher::Publication;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream};

use super::Master;
use super::requests::Remote;
use crate::base::{Context, Error, Result};
use crate::transport::sockets::{Connection, Protocol, Tcp, ZeroMq};

const BACKLOG: i32 = 8192;
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Port {
    Publisher,
    Requests,
}

pub struct Listener {
    pub socket: std::net::TcpListener,
    pub endpoint: Arc<Endpoint>,
    pub port: Port,
}

pub fn listen(endpoints: &[Arc<Endpoint>]) -> Result<Vec<Listener>> {
    let mut listeners = Vec::new();
    for endpoint in endpoints {
        for (port, number, key) in [
            (Port::Publisher, endpoint.publish_port, "publish_port"),
            (Port::Requests, endpoint.request_port, "ret_port"),
        ] {
            let socket = bind(SocketAddr::new(endpoint.interface, number), key)?;
            listeners.push(Listener { socket, endpoint: endpoint.clone(), port });
        }
    }
    Ok(listeners)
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

pub async fn accept(master: Arc<Master>, listener: TcpListener, endpoint: Arc<Endpoint>, port: Port) {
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
        let is_local = address.is_loopback() || stream.local_addr().is_ok_and(|own| own.ip() == peer.ip());
        let remote = Remote { address, is_local, publish_port: endpoint.publish_port };
        let (master, endpoint) = (master.clone(), endpoint.clone());
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = converse(&master, stream, &endpoint, remote, port) => ended,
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

/// Each step is boxed, so that a connection has only the memory of the one that it is in.
async fn converse(
    master: &Arc<Master>,
    stream: TcpStream,
    endpoint: &Endpoint,
    remote: Remote,
    port: Port,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    // Jobs are queued from before any handshake, so a minion that has shaken hands misses none.
    let jobs = matches!(port, Port::Publisher).then(|| master.subscribers.join(|_| true));
    let connection = match &endpoint.tls {
        Some(tls) => Box::pin(tls.secure(stream)).await?,
        None => Connection::plain(stream),
    };
    match (jobs, endpoint.protocol) {
        (Some(jobs), Protocol::ZeroMq) => Box::pin(publisher::serve::<ZeroMq>(master, connection, jobs)).await,
        (Some(jobs), Protocol::Tcp) => Box::pin(publisher::serve::<Tcp>(master, connection, jobs)).await,
        (None, Protocol::ZeroMq) => Box::pin(responder::serve::<ZeroMq>(master, connection, remote)).await,
        (None, Protocol::Tcp) => Box::pin(responder::serve::<Tcp>(master, connection, remote)).await,
    }
}
