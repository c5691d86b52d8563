//! The TCP and UDP sockets that are open, and trying one of our own.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use crate::host::{Host, Observer};

#[derive(Debug, PartialEq)]
pub struct Socket {
    /// `tcp`, `tcp6`, `udp` or `udp6`.
    pub protocol: &'static str,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub state: &'static str,
    pub unsent: u64,
    pub unread: u64,
    pub uid: u32,
    pub inode: u64,
}

const STATES: &str =
    "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING SYN_RECV";

/// The address is printed as 32-bit words, each in the machine's own order.
fn end(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let words = hex::decode(words).ok()?;
    let octets: Vec<_> = words.as_chunks().0.iter().flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()).collect();
    let address = <[u8; 4]>::try_from(&*octets).map(IpAddr::from).or(<[u8; 16]>::try_from(&*octets).map(IpAddr::from));
    Some(SocketAddr::new(address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

fn parse(protocol: &'static str, line: &str) -> Option<Socket> {
    let [_, local, remote, state, queues, _, _, uid, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (unsent, unread) = queues.split_once(':')?;
    Some(Socket {
        protocol,
        local: end(local)?,
        remote: end(remote)?,
        state: STATES.split(' ').nth(usize::from_str_radix(state, 16).ok()?.wrapping_sub(1)).unwrap_or("UNKNOWN"),
        unsent: u64::from_str_radix(unsent, 16).ok()?,
        unread: u64::from_str_radix(unread, 16).ok()?,
        uid: uid.parse().ok()?,
        inode: inode.parse().ok()?,
    })
}

impl Observer {
    pub fn sockets(&self) -> Vec<Socket> {
        let mut all = Vec::new();
        for protocol in ["tcp", "tcp6", "udp", "udp6"] {
            let table = self.peek(format!("/proc/net/{protocol}")).unwrap_or_default();
            all.extend(table.lines().filter_map(|line| parse(protocol, line)));
        }
        all
    }
}

fn datagram_socket(peer: SocketAddr) -> io::Result<UdpSocket> {
    UdpSocket::bind(if peer.is_ipv4() { SocketAddr::from(([0_u8; 4], 0)) } else { ([0_u16; 8], 0).into() })
}

impl Observer {
    pub fn try_tcp(&self, peer: SocketAddr, time_limit: Duration) -> io::Result<()> {
        TcpStream::connect_timeout(&peer, time_limit).map(drop)
    }

    /// Only an answer shows that something listens.
    pub fn try_udp(&self, peer: SocketAddr, time_limit: Duration) -> io::Result<()> {
        let socket = datagram_socket(peer)?;
        socket.connect(peer)?;
        socket.set_read_timeout(Some(time_limit))?;
        socket.send(b"natron\n")?;
        socket.recv(&mut [0; 1]).map(drop)
    }
}

impl Host {
    pub fn broadcast(&self, peer: SocketAddr, datagram: &[u8]) -> io::Result<()> {
        self.refuse_if_read_only().map_err(io::Error::other)?;
        let socket = datagram_socket(peer)?;
        socket.set_broadcast(true)?;
        socket.send_to(datagram, peer).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn reads_an_end_as_the_kernel_prints_it(octets: [u8; 4], port: u16, noise in any_text()) {
            let end = format!("{:08X}:{port:04X}", u32::from_ne_bytes(octets));
            let socket = parse("tcp", &format!(" 0: {end} {end} 0A 00000010:00000002 00:0 0 33 0 77 {noise}")).unwrap();
            prop_assert_eq!((socket.local, socket.state, socket.unsent), ((octets, port).into(), "LISTEN", 16));
            prop_assert_eq!(parse("tcp", &noise), None);
        }
    }
}
