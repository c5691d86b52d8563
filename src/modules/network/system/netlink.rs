//! Links, addresses, routes and neighbours, from the kernel itself. It is only ever asked, never told.

use std::io;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::base::{Context, Result};
use crate::host::Observer;

const GET_LINK: u16 = 18;
const GET_ADDRESS: u16 = 22;
const GET_ROUTE: u16 = 26;
const GET_NEIGHBOUR: u16 = 30;
const GET_GENERATION: u16 = 0x0a10;
const IPV4: u8 = libc::AF_INET as u8;
const IPV6: u8 = libc::AF_INET6 as u8;

pub struct Link {
    pub index: u32,
    pub name: String,
    pub is_up: bool,
    pub hardware_address: Vec<u8>,
    /// The index of the link below it, and whether that is in another network namespace.
    pub parent: Option<(u32, bool)>,
}

pub struct LinkAddress {
    pub link: u32,
    pub net: IpNet,
    pub broadcast: Option<IpAddr>,
    pub label: String,
    pub scope: u8,
    pub is_secondary: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub destination: IpNet,
    pub gateway: Option<IpAddr>,
    pub source: Option<IpAddr>,
    pub link: u32,
    pub is_in_main_table: bool,
    /// It leads to this host itself.
    pub is_local: bool,
}

/// A fixed header, then attributes.
struct Message {
    bytes: Vec<u8>,
    header_length: usize,
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

fn number(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes(field(bytes, at))
}

/// Records that start with their own length, and are padded to four bytes.
fn records(mut rest: &[u8], length_of: fn(&[u8]) -> usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let record = rest.get(..length_of(rest)).filter(|record| record.len() >= 4)?;
        rest = rest.get(record.len().next_multiple_of(4)..).unwrap_or_default();
        Some(record)
    })
}

fn short_length(bytes: &[u8]) -> usize {
    u16::from_ne_bytes(field(bytes, 0)).into()
}

fn attribute(attributes: &[u8], kind: u16) -> Option<&[u8]> {
    const KIND_BITS: u16 = 0x3fff;
    let is_wanted = |record: &&[u8]| u16::from_ne_bytes(field(record, 2)) & KIND_BITS == kind;
    Some(&records(attributes, short_length).find(is_wanted)?[4..])
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

impl Message {
    fn byte(&self, at: usize) -> u8 {
        field::<1>(&self.bytes, at)[0]
    }

    fn get(&self, kind: u16) -> Option<&[u8]> {
        attribute(self.bytes.get(self.header_length..)?, kind)
    }

    fn address(&self, kind: u16) -> Option<IpAddr> {
        address(self.get(kind)?)
    }

    fn text(&self, kind: u16) -> String {
        String::from_utf8_lossy(self.get(kind).unwrap_or_default()).trim_end_matches('\0').into()
    }

    /// One for each next hop. None if packets are dropped, or go to many.
    fn routes(&self) -> Vec<Route> {
        const MAIN_TABLE: u8 = 254;
        const UNICAST: u8 = 1;
        const LOCAL: u8 = 2;
        let [destination, link, gateway, source, next_hops] = [1, 4, 5, 7, 9];
        let anywhere: IpAddr = if self.byte(0) == IPV6 { [0_u16; 8].into() } else { [0_u8; 4].into() };
        let destination = IpNet::new(self.address(destination).unwrap_or(anywhere), self.byte(1));
        let (Ok(destination), IPV4 | IPV6, UNICAST | LOCAL) = (destination, self.byte(0), self.byte(7)) else {
            return Vec::new();
        };
        let route = Route {
            destination,
            gateway: self.address(gateway),
            source: self.address(source),
            link: number(self.get(link).unwrap_or_default(), 0),
            is_in_main_table: self.byte(4) == MAIN_TABLE,
            is_local: self.byte(7) == LOCAL,
        };
        let Some(hops) = self.get(next_hops) else { return vec![route] };
        let through = |hop: &[u8]| {
            let gateway = hop.get(8..).and_then(|attributes| address(attribute(attributes, gateway)?));
            Route { gateway, link: number(hop, 4), ..route.clone() }
        };
        records(hops, short_length).map(through).collect()
    }
}

/// In the routing tables, a question that is only a header asks for everything of its kind.
#[cfg(target_os = "linux")]
fn ask(kind: u16, question: &[u8], header_length: usize) -> io::Result<Vec<Message>> {
    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
    const ENVELOPE: usize = 16;
    const REQUEST: u16 = 1;
    const DUMP: u16 = 0x300;
    const ERROR: u16 = 2;
    const DONE: u16 = 3;

    let protocol = (kind == GET_GENERATION).then_some(rustix::net::netlink::NETFILTER);
    let is_dump = protocol.is_none() && question.len() == header_length;
    let flags = if is_dump { REQUEST | DUMP } else { REQUEST };
    let length = (ENVELOPE + question.len()) as u32;
    let request = [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], question].concat();
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?;
    rustix::net::send(&socket, &request, SendFlags::empty())?;
    let (mut messages, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        let (length, _) =
            rustix::io::retry_on_intr(|| rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty()))?;
        for record in records(&buffer[..length], |bytes| number(bytes, 0) as usize) {
            let body = record.get(ENVELOPE..).unwrap_or_default();
            match (u16::from_ne_bytes(field(record, 4)), number(body, 0).cast_signed()) {
                (ERROR | DONE, code @ ..0) => return Err(io::Error::from_raw_os_error(code.saturating_neg())),
                (ERROR | DONE, _) => return Ok(messages),
                _ => messages.push(Message { bytes: body.into(), header_length }),
            }
        }
        if !is_dump {
            return Ok(messages);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn ask(_kind: u16, _question: &[u8], _header_length: usize) -> io::Result<Vec<Message>> {
    Err(io::ErrorKind::Unsupported.into())
}

fn all(kind: u16, header_length: usize, subject: &str) -> Result<Vec<Message>> {
    ask(kind, &vec![0; header_length], header_length).context(|| format!("cannot list the {subject}"))
}

impl Observer {
    /// A number that nf_tables raises with each change of its rules.
    pub fn ruleset_generation(&self) -> Option<u32> {
        Some(u32::from_be_bytes(field(ask(GET_GENERATION, &[0; 4], 4).ok()?.first()?.get(1)?, 0)))
    }

    pub fn links(&self) -> Result<Vec<Link>> {
        let [hardware_address, name, parent, parents_namespace] = [1, 3, 5, 37];
        let link = |message: &Message| Link {
            index: number(&message.bytes, 4),
            name: message.text(name),
            is_up: number(&message.bytes, 8) & 1 != 0,
            hardware_address: message.get(hardware_address).unwrap_or_default().into(),
            parent: message.get(parent).map(|index| (number(index, 0), message.get(parents_namespace).is_some())),
        };
        Ok(all(GET_LINK, 16, "network interfaces")?.iter().map(link).collect())
    }

    pub fn link_addresses(&self) -> Result<Vec<LinkAddress>> {
        let [peer, local, label, broadcast] = [1, 2, 3, 4];
        let describe = |message: &Message| {
            let net = IpNet::new(message.address(local).or(message.address(peer))?, message.byte(1)).ok()?;
            Some(LinkAddress {
                link: number(&message.bytes, 4),
                net,
                broadcast: message.address(broadcast),
                label: message.text(label),
                scope: message.byte(3),
                // In IPv6 that bit marks a temporary address.
                is_secondary: net.addr().is_ipv4() && message.byte(2) & 1 != 0,
            })
        };
        Ok(all(GET_ADDRESS, 8, "network addresses")?.iter().filter_map(describe).collect())
    }

    /// Those of every table.
    pub fn routes(&self) -> Result<Vec<Route>> {
        Ok(all(GET_ROUTE, 12, "routes")?.iter().flat_map(Message::routes).collect())
    }

    /// The route that a packet would take. None is sent.
    pub fn route_to(&self, destination: IpAddr) -> Result<Route> {
        let (family, octets) = match destination {
            IpAddr::V4(address) => (IPV4, address.octets().to_vec()),
            IpAddr::V6(address) => (IPV6, address.octets().to_vec()),
        };
        let (bits, length) = (octets.len() as u8 * 8, octets.len() as u16 + 4);
        let question = [&[family, bits][..], &[0; 10], &length.to_ne_bytes(), &1_u16.to_ne_bytes(), &octets].concat();
        let first = |answer: Vec<Message>| {
            let route = answer.iter().flat_map(Message::routes).next();
            route.ok_or_else(|| io::Error::other("it is not the address of one host"))
        };
        ask(GET_ROUTE, &question, 12).and_then(first).context(|| format!("cannot find a route to {destination}"))
    }

    /// Each known neighbour's address and hardware address.
    pub fn neighbours(&self) -> Result<Vec<(IpAddr, Vec<u8>)>> {
        const NEEDS_NO_ARP: u16 = 0x40;
        let describe = |message: &Message| {
            let is_learned = u16::from_ne_bytes(field(&message.bytes, 8)) & NEEDS_NO_ARP == 0;
            Some((message.address(1)?, message.get(2).filter(|_| is_learned)?.to_vec()))
        };
        Ok(all(GET_NEIGHBOUR, 12, "neighbours")?.iter().filter_map(describe).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn record(kind: u16, body: &[u8]) -> Vec<u8> {
        [&(body.len() as u16 + 4).to_ne_bytes()[..], &kind.to_ne_bytes(), body].concat()
    }

    #[test]
    fn a_route_with_two_next_hops_is_two_routes() {
        let hop = |link: u32, last| record(0, &[&link.to_ne_bytes()[..], &record(5, &[10, 0, 0, last])].concat());
        let header = [IPV4, 0, 0, 0, 254, 0, 0, 1, 0, 0, 0, 0];
        let bytes = [&header[..], &record(9, &[hop(2, 1), hop(3, 9)].concat())].concat();
        let routes = Message { bytes, header_length: 12 }.routes();
        let seen: Vec<_> = routes.iter().map(|it| format!("{} {:?} {}", it.destination, it.gateway, it.link)).collect();
        assert_eq!(seen, ["0.0.0.0/0 Some(10.0.0.1) 2", "0.0.0.0/0 Some(10.0.0.9) 3"]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_bytes_give_no_more_routes_than_they_hold(tail in prop::collection::vec(prop_oneof![Just(0), 0..24_u8], 0..64)) {
            let bytes = [&[IPV4, 0, 0, 0, 254, 0, 0, 1, 0, 0, 0, 0][..], &tail].concat();
            let routes = Message { bytes, header_length: 12 }.routes();
            prop_assert!(routes.len() <= 1 + tail.len() / 4);
        }
    }
}
