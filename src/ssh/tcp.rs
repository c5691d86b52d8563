//! A direct connection.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, BufReader, ReadBuf};
use tokio::net::tcp::OwnedReadHalf;
use tokio::net::{TcpSocket, TcpStream};

use super::socket::Stream;
use crate::base::{Error, ErrorKind, Result, text};
use crate::ssh::Route;
use crate::ssh::route::TcpRules;

/// How long one address has to itself, so that a dead IPv6 route does not use up the timeout.
const HEAD_START: Duration = Duration::from_millis(250);
/// russh reads each packet in two parts. This makes them one system call, for all but bulk data.
const READ_BUFFER: usize = 8192;

/// Never empty.
pub async fn resolve(route: &Route, rules: &TcpRules) -> Result<Vec<SocketAddr>> {
    let unresolved = |cause: &str| {
        let cause = cause.trim_start_matches("failed to lookup address information: ");
        Error::new(ErrorKind::Unreachable, format!("ssh: Could not resolve hostname {}: {cause}", route.host))
    };
    let lookup = tokio::time::timeout(route.timeout, tokio::net::lookup_host((route.host.as_str(), route.port))).await;
    let found = lookup.map_err(|_| unresolved("Timed out"))?.map_err(|cause| unresolved(&text::os_error(&cause)))?;
    let usable: Vec<_> = found.filter(|address| if address.is_ipv4() { rules.ipv4 } else { rules.ipv6 }).collect();
    if usable.is_empty() { Err(unresolved("Address family for hostname not supported")) } else { Ok(usable) }
}

pub async fn connect(route: &Route, rules: &TcpRules, addresses: &[SocketAddr]) -> Result<TcpStream> {
    let mut outcome = race(addresses, rules.bind).await;
    for _ in 1..rules.attempts {
        if outcome.is_ok() {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        outcome = race(addresses, rules.bind).await;
    }
    outcome.map_err(|cause| unreachable(route, &text::os_error(&cause)))
}

pub fn for_ssh(stream: TcpStream) -> Box<dyn Stream> {
    let (reader, writer) = stream.into_split();
    Box::new(tokio::io::join(BufReader::with_capacity(READ_BUFFER, QuickAck(reader)), writer))
}

/// Whether the host is on the local network, by the kernel's timing of the handshake. Our own would count the time that
/// other logins keep us busy.
#[cfg(target_os = "linux")]
pub fn is_near(stream: &TcpStream) -> bool {
    use std::os::fd::AsRawFd;
    const MOST_MICROSECONDS: u32 = 2000;
    // SAFETY: all of `tcp_info` is numbers, and the kernel writes at most `size` bytes of it.
    unsafe {
        let (mut info, mut size) = (std::mem::zeroed::<libc::tcp_info>(), size_of::<libc::tcp_info>() as _);
        libc::getsockopt(stream.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut size) == 0
            && info.tcpi_rtt < MOST_MICROSECONDS
    }
}

#[cfg(not(target_os = "linux"))]
pub fn is_near(_stream: &TcpStream) -> bool {
    false
}

pub fn unreachable(route: &Route, cause: &str) -> Error {
    Error::new(ErrorKind::Unreachable, format!("ssh: connect to host {} port {}: {cause}", route.host, route.port))
}

async fn race(addresses: &[SocketAddr], bind: Option<IpAddr>) -> io::Result<TcpStream> {
    let mut running = FuturesUnordered::new();
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        running.push(connect_to(*address, bind));
        match tokio::time::timeout(HEAD_START, running.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(failed)) => outcome = failed,
            _ => {}
        }
    }
    while outcome.is_err()
        && let Some(finished) = running.next().await
    {
        outcome = finished;
    }
    outcome
}

async fn connect_to(address: SocketAddr, bind: Option<IpAddr>) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    if let Some(own) = bind {
        socket.bind((own, 0).into())?;
    }
    socket.connect(address).await
}

/// sshd holds small packets back until the last one is acknowledged, and Linux delays that by 40 ms unless it is told
/// otherwise after every read.
struct QuickAck(OwnedReadHalf);

impl AsyncRead for QuickAck {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(self.0.as_ref()).set_tcp_quickack(true);
        Poll::Ready(Ok(()))
    }
}
