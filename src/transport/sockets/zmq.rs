//! ZeroMQ: ZMTP 3 with the NULL mechanism.

use std::io;
use std::time::Duration;

use tokio::time::timeout;

use super::framing::{Framing, MAX_MESSAGE_BYTES, Message, Published, Room, Side, Subscription};
use super::stream::{Connection, GRACE, Reader, Transfer, Writer, big_endian, refusal};

const GREETING_BYTES: usize = 64;
const MECHANISM: std::ops::Range<usize> = 12..32;
const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;
const MAX_COMMAND_BYTES: u64 = 2048;
/// As a message, this byte subscribes to the prefix that follows it.
const SUBSCRIBE: u8 = 1;

pub struct ZeroMq;

#[derive(Clone, Copy, PartialEq)]
struct Header {
    has_more: bool,
    length: u64,
}

#[derive(PartialEq)]
enum Arrival {
    /// Its body has yet to be read.
    Frame(Header),
    Subscription(Vec<u8>),
    Pong,
}

impl Framing for ZeroMq {
    const KNOWS_SUBSCRIBERS: bool = false;

    async fn shake_hands(Connection { reader, writer }: &mut Connection, side: Side) -> io::Result<()> {
        let (own, partners): (_, &[&str]) = match side {
            Side::Requester => ("DEALER", &["ROUTER", "REP", "DEALER"]),
            Side::Responder => ("ROUTER", &["REQ", "DEALER"]),
            Side::Subscriber => ("SUB", &["PUB", "XPUB"]),
            Side::Publisher => ("PUB", &["SUB", "XSUB"]),
        };
        let mut ours = b"\xff\0\0\0\0\0\0\0\x01\x7f\x03\x01NULL".to_vec();
        ours.resize(GREETING_BYTES, 0);
        let property = [b"\x0bSocket-Type", &(own.len() as u32).to_be_bytes()[..], own.as_bytes()].concat();
        let grace = reader.grace;
        let exchange = async {
            writer.send(&ours).await?;
            let foreign = || refusal("it does not speak ZeroMQ 4 without encryption; is its `transport` zeromq?");
            if reader.peek().await? != 0xff {
                return Err(foreign());
            }
            let theirs = reader.take(GREETING_BYTES as u64).await?;
            if theirs[9] & 1 == 0 || theirs[10] < 3 || theirs[MECHANISM] != ours[MECHANISM] {
                return Err(foreign());
            }
            writer.send(&command("READY", &property)).await?;
            let (flags, header) = read_header(reader).await?;
            let ready = small_body(reader, header).await?;
            let kind = counted(&ready, 1).filter(|(name, _)| flags & COMMAND != 0 && *name == b"READY");
            match kind.and_then(|(_, properties)| socket_type(properties)) {
                Some(kind) if partners.iter().any(|partner| partner.as_bytes() == kind) => Ok(()),
                _ => Err(refusal("its kind of socket does not suit this port; are the two ports swapped?")),
            }
        };
        timeout(grace, exchange).await?
    }

    /// Each way, a message is an empty frame and then its body.
    fn lead(_: Option<&[u8]>, length: usize) -> Vec<u8> {
        [header(MORE, 0), header(0, length)].concat()
    }

    async fn read_message(reader: &mut Reader, writer: &Writer, room: &mut impl Room) -> io::Result<Message> {
        if next(reader, writer).await? != Arrival::Frame(Header { has_more: true, length: 0 }) {
            return Err(refusal("its message does not start with an empty frame"));
        }
        let Arrival::Frame(Header { has_more: false, length }) = next(reader, writer).await? else {
            return Err(refusal("its message has too many frames"));
        };
        if length > MAX_MESSAGE_BYTES {
            return reader
                .skip(length, &mut Transfer::begin())
                .await
                .map(|()| Message { head: Vec::new(), body: None });
        }
        room.grow_to(length).await?;
        Ok(Message { head: Vec::new(), body: Some(reader.take(length).await?) })
    }

    /// ZeroMQ does not acknowledge a subscription, but it reads in order and answers pings. It may answer the first one
    /// before it has passed on what it read with it, so there are two. A job that arrives meanwhile is proof enough.
    async fn subscribe(Connection { reader, writer }: &mut Connection, _: &[u8]) -> io::Result<Option<Published>> {
        writer.send_after(header(0, 1), &[SUBSCRIBE]).await?;
        for _ in 0..2 {
            writer.send(&ping()).await?;
            if let Some(published) = Self::read_publication(reader, writer, reader.grace).await? {
                return Ok(Some(published));
            }
        }
        Ok(None)
    }

    async fn read_subscription(reader: &mut Reader, writer: &Writer) -> io::Result<Subscription> {
        loop {
            match next(reader, writer).await? {
                Arrival::Subscription(prefix) => return Ok(Subscription::Prefix(prefix)),
                Arrival::Frame(header) => {
                    if let [SUBSCRIBE, prefix @ ..] = &small_body(reader, header).await?[..] {
                        return Ok(Subscription::Prefix(prefix.into()));
                    }
                }
                Arrival::Pong => {}
            }
        }
    }

    fn publication_lead(topic: Option<&str>, length: usize) -> Vec<u8> {
        let topic = topic.map(|topic| [&header(MORE, topic.len()), topic.as_bytes()].concat());
        [topic.unwrap_or_default(), header(0, length)].concat()
    }

    async fn read_publication(
        reader: &mut Reader,
        writer: &Writer,
        silence: Duration,
    ) -> io::Result<Option<Published>> {
        let (mut arrival, mut topic) = (timeout(silence, next(reader, writer)).await??, None);
        loop {
            match arrival {
                Arrival::Pong if topic.is_none() => return Ok(None),
                Arrival::Pong => {}
                Arrival::Frame(header) if header.has_more && topic.is_none() => {
                    topic = Some(small_body(reader, header).await?)
                }
                Arrival::Frame(header) if header.length > MAX_MESSAGE_BYTES => {
                    return Err(refusal("message too large"));
                }
                Arrival::Frame(header) if !header.has_more => {
                    return Ok(Some(Published { topic, body: reader.take(header.length).await? }));
                }
                _ => return Err(refusal("it sent something other than a job")),
            }
            arrival = timeout(GRACE, next(reader, writer)).await??;
        }
    }

    fn ping() -> Option<Vec<u8>> {
        Some(ping())
    }
}

fn header(flags: u8, length: usize) -> Vec<u8> {
    match u8::try_from(length) {
        Ok(length) => vec![flags, length],
        Err(_) => [&[flags | LONG][..], &(length as u64).to_be_bytes()].concat(),
    }
}

fn ping() -> Vec<u8> {
    command("PING", &[0, 0])
}

fn command(name: &str, data: &[u8]) -> Vec<u8> {
    [&header(COMMAND, 1 + name.len() + data.len())[..], &[name.len() as u8], name.as_bytes(), data].concat()
}

/// Splits off a field that has its length, `width` bytes wide, in front.
fn counted(bytes: &[u8], width: usize) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_at_checked(width)?;
    rest.split_at_checked(big_endian(length) as usize)
}

fn socket_type(mut properties: &[u8]) -> Option<&[u8]> {
    loop {
        let (name, rest) = counted(properties, 1)?;
        let (value, rest) = counted(rest, 4)?;
        if name.eq_ignore_ascii_case(b"Socket-Type") {
            return Some(value);
        }
        properties = rest;
    }
}

/// Answers pings on the way.
async fn next(reader: &mut Reader, writer: &Writer) -> io::Result<Arrival> {
    loop {
        let (flags, header) = read_header(reader).await?;
        if flags & COMMAND == 0 {
            return Ok(Arrival::Frame(header));
        }
        let body = small_body(reader, header).await?;
        match counted(&body, 1).ok_or_else(|| refusal("it sent a command without a name"))? {
            (b"PING", [_, _, context @ ..]) => writer.send(&command("PONG", context)).await?,
            (b"PONG", _) => return Ok(Arrival::Pong),
            (b"SUBSCRIBE", prefix) => return Ok(Arrival::Subscription(prefix.into())),
            _ => {}
        }
    }
}

async fn read_header(reader: &mut Reader) -> io::Result<(u8, Header)> {
    let flags = reader.peek().await?;
    if flags & !(MORE | LONG | COMMAND) != 0 {
        return Err(refusal("it sent a frame with unknown flags"));
    }
    let bytes = reader.take(if flags & LONG == 0 { 2 } else { 9 }).await?;
    Ok((flags, Header { has_more: flags & MORE != 0, length: big_endian(&bytes[1..]) }))
}

async fn small_body(reader: &mut Reader, header: Header) -> io::Result<Vec<u8>> {
    if header.length > MAX_COMMAND_BYTES {
        return Err(refusal("it sent an oversized frame"));
    }
    reader.take(header.length).await
}
