//! Loopback ports that no other test, in this process or another, will pick.

use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::ops::Range;

use rustix::net::{AddressFamily, SocketType, sockopt};

/// Below the ports that kernels give to outgoing connections, so none is taken before its server starts.
const RANGE: Range<u16> = 20_000..32_000;

/// Consecutive free TCP ports, reserved until dropped. Nothing listens on them: a connection is refused.
pub struct Ports {
    first: u16,
    /// Holding the UDP port of the same number is the reservation; the kernel ends it even after a crash.
    _claims: Vec<UdpSocket>,
}

impl Ports {
    pub fn reserve(count: u16) -> Self {
        for _ in 0..1000 {
            let first = RANGE.start + getrandom::u32().unwrap() as u16 % (RANGE.end - RANGE.start - count);
            if let Some(claims) = (first..first + count).map(claim).collect() {
                return Self { first, _claims: claims };
            }
        }
        panic!("no {count} free ports in a row in {RANGE:?}");
    }

    pub fn first(&self) -> u16 {
        self.first
    }
}

fn claim(port: u16) -> Option<UdpSocket> {
    let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
    let claim = UdpSocket::bind(address).ok()?;
    // The probe never listens: a copy of it in a child that another thread has just forked is then harmless.
    let probe = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).ok()?;
    rustix::io::fcntl_setfd(&probe, rustix::io::FdFlags::CLOEXEC).ok()?;
    sockopt::set_socket_reuseaddr(&probe, true).ok()?;
    rustix::net::bind(&probe, &address).ok()?;
    Some(claim)
}
