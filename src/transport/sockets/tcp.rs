//! Salt's `tcp` transport: each message is a MessagePack map of a `head` and a `body`.
//!
//! Nothing gives a message's length, so its values are walked as they arrive, without being decoded.

use std::io;
use std::time::Duration;

use rmp::Marker;
use tokio::time::Instant;

use super::framing::{Framing, MAX_MESSAGE_BYTES, Message, Published, Room, Side, Subscription};
use super::stream::{Connection, Reader, Transfer, Writer, big_endian, refusal};
use crate::base::msgpack::MAX_VALUES;

const MAP_OF_TWO: u8 = 0x82;
const HEAD: &[u8] = b"\xa4head";
const BODY: &[u8] = b"\xa4body";
const NO_HEAD: &[u8] = b"\x80";
/// A requester has one question open at a time, so all have the same number.
const QUESTION_HEAD: &[u8] = b"\x81\xa3mid\x01";
const MAX_HEAD_BYTES: u64 = 1024;
const MAX_PROOF_BYTES: u64 = 8192;

pub struct Tcp;

impl Framing for Tcp {
    const KNOWS_SUBSCRIBERS: bool = true;

    async fn shake_hands(_: &mut Connection, _: Side) -> io::Result<()> {
        Ok(())
    }

    fn lead(head: Option<&[u8]>, _: usize) -> Vec<u8> {
        [&[MAP_OF_TWO], HEAD, head.unwrap_or(QUESTION_HEAD), BODY].concat()
    }

    async fn read_message(reader: &mut Reader, _: &Writer, room: &mut impl Room) -> io::Result<Message> {
        read(reader, MAX_MESSAGE_BYTES, room).await
    }

    async fn subscribe(connection: &mut Connection, proof: &[u8]) -> io::Result<Option<Published>> {
        connection.writer.send_after(Self::lead(Some(NO_HEAD), 0), proof).await.map(|()| None)
    }

    async fn read_subscription(reader: &mut Reader, _: &Writer) -> io::Result<Subscription> {
        read(reader, MAX_PROOF_BYTES, &mut ()).await?.body.map(Subscription::Proof).ok_or_else(too_large)
    }

    /// A job is packed once more, as bytes.
    fn publication_lead(_: Option<&str>, length: usize) -> Vec<u8> {
        [&Self::lead(Some(NO_HEAD), 0)[..], &[Marker::Bin32.to_u8()], &(length as u32).to_be_bytes()].concat()
    }

    async fn read_publication(reader: &mut Reader, _: &Writer, _: Duration) -> io::Result<Option<Published>> {
        let mut body = read(reader, MAX_MESSAGE_BYTES, &mut ()).await?.body.ok_or_else(too_large)?;
        if let (width, Rest::Bytes(_)) = shape(body[0]) {
            body.drain(..=width as usize);
        }
        Ok(Some(Published { topic: None, body }))
    }

    fn ping() -> Option<Vec<u8>> {
        None
    }
}

fn too_large() -> io::Error {
    refusal("message too large")
}

async fn read(reader: &mut Reader, limit: u64, room: &mut impl Room) -> io::Result<Message> {
    let foreign =
        || refusal("it does not speak Salt's tcp transport; do both ends have the same `transport` and `ssl`?");
    if reader.peek().await? != MAP_OF_TWO {
        return Err(foreign());
    }
    reader.take(1).await?;
    let (mut head, mut body) = (None, None);
    for _ in 0..2 {
        match &reader.take(HEAD.len() as u64).await?[..] {
            HEAD => head = read_value(reader, MAX_HEAD_BYTES, &mut ()).await?,
            BODY => body = Some(read_value(reader, limit, room).await?),
            _ => return Err(foreign()),
        }
    }
    head.zip(body).map(|(head, body)| Message { head, body }).ok_or_else(foreign)
}

/// What follows a marker and its length.
enum Rest {
    /// This many, and as many as the length says.
    Bytes(u64),
    /// This many, and that many times the length.
    Values(u64, u64),
}

/// How wide the length after this marker is, and what it counts.
fn shape(marker: u8) -> (u64, Rest) {
    use Marker::*;
    match Marker::from_u8(marker) {
        FixPos(_) | FixNeg(_) | Null | True | False | Reserved => (0, Rest::Bytes(0)),
        U8 | I8 => (0, Rest::Bytes(1)),
        U16 | I16 | FixExt1 => (0, Rest::Bytes(2)),
        FixExt2 => (0, Rest::Bytes(3)),
        U32 | I32 | F32 => (0, Rest::Bytes(4)),
        FixExt4 => (0, Rest::Bytes(5)),
        U64 | I64 | F64 => (0, Rest::Bytes(8)),
        FixExt8 => (0, Rest::Bytes(9)),
        FixExt16 => (0, Rest::Bytes(17)),
        FixStr(count) => (0, Rest::Bytes(count.into())),
        Str8 | Bin8 => (1, Rest::Bytes(0)),
        Str16 | Bin16 => (2, Rest::Bytes(0)),
        Str32 | Bin32 => (4, Rest::Bytes(0)),
        Ext8 => (1, Rest::Bytes(1)),
        Ext16 => (2, Rest::Bytes(1)),
        Ext32 => (4, Rest::Bytes(1)),
        FixArray(count) => (0, Rest::Values(count.into(), 0)),
        FixMap(count) => (0, Rest::Values(2 * u64::from(count), 0)),
        Array16 => (2, Rest::Values(0, 1)),
        Array32 => (4, Rest::Values(0, 1)),
        Map16 => (2, Rest::Values(0, 2)),
        Map32 => (4, Rest::Values(0, 2)),
    }
}

/// One value, still packed. `None` if it is larger than `limit`.
async fn read_value(reader: &mut Reader, limit: u64, room: &mut impl Room) -> io::Result<Option<Vec<u8>>> {
    let (mut packed, mut transfer) = (Some(Vec::new()), Transfer::begin());
    let (mut announced, mut done) = (1, 0);
    while done < announced {
        let mut lead = Vec::new();
        reader.append(1, &mut lead, &mut transfer).await?;
        let (width, rest) = shape(lead[0]);
        reader.append(width, &mut lead, &mut transfer).await?;
        let (bytes, values) = match rest {
            Rest::Bytes(count) => (count + big_endian(&lead[1..]), 0),
            Rest::Values(count, each) => (0, count + each * big_endian(&lead[1..])),
        };
        (announced, done) = (announced + values, done + 1);
        if announced > MAX_VALUES as u64 {
            return Err(refusal("its message has too many values"));
        }
        packed = packed.filter(|_| transfer.bytes + bytes <= limit);
        match &mut packed {
            Some(packed) => {
                let asked = Instant::now();
                room.grow_to(transfer.bytes + bytes).await?;
                transfer.excuse(asked.elapsed());
                packed.extend(lead);
                reader.append(bytes, packed, &mut transfer).await?;
            }
            None => reader.skip(bytes, &mut transfer).await?,
        }
    }
    Ok(packed)
}
