//! ZMTP 3 with the NULL mechanism. A frame's header is read apart from its body, so that the
//! caller can decide what an announced length may cost.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

const GREETING_BYTES: usize = 64;
const MECHANISM: std::ops::Range<usize> = 12..32;
const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;
const MAX_COMMAND_BYTES: u64 = 2048;
/// By default a transfer may take this long, and longer by its size at the least rate.
pub const GRACE: Duration = Duration::from_secs(15);
const LEAST_BYTES_PER_SECOND: f64 = 16_384.0;
const PIECE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    pub has_more: bool,
    pub length: u64,
}

#[derive(Debug, PartialEq)]
pub enum Arrival {
    /// Its body has yet to be read.
    Frame(Header),
    Subscription(Vec<u8>),
    Pong,
}

pub fn refusal(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

fn deadline(start: Instant, grace: Duration, bytes_done: u64) -> Instant {
    start + grace + Duration::from_secs_f64(bytes_done as f64 / LEAST_BYTES_PER_SECOND)
}

fn push_frame(out: &mut Vec<u8>, flags: u8, body: &[u8]) {
    match u8::try_from(body.len()) {
        Ok(length) => out.extend([flags, length]),
        Err(_) => {
            out.push(flags | LONG);
            out.extend((body.len() as u64).to_be_bytes());
        }
    }
    out.extend(body);
}

pub fn message(frames: &[&[u8]]) -> Vec<u8> {
    let mut out = Vec::with_capacity(frames.iter().map(|frame| frame.len() + 9).sum());
    for (index, frame) in frames.iter().enumerate() {
        push_frame(&mut out, if index + 1 < frames.len() { MORE } else { 0 }, frame);
    }
    out
}

pub fn ping() -> Vec<u8> {
    command("PING", &[0, 0])
}

fn command(name: &str, data: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    push_frame(&mut out, COMMAND, &[&[name.len() as u8], name.as_bytes(), data].concat());
    out
}

/// Splits off a field that has its length, `width` bytes wide, in front.
fn counted(bytes: &[u8], width: usize) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_at_checked(width)?;
    rest.split_at_checked(length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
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

/// Shared between the task that answers pings and the one that sends messages.
pub struct Writer<W> {
    stream: Mutex<W>,
    pub grace: Duration,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub fn new(stream: W) -> Self {
        Self { stream: Mutex::new(stream), grace: GRACE }
    }

    pub async fn send(&self, bytes: &[u8]) -> io::Result<()> {
        self.send_after(&[], bytes).await
    }

    /// Nothing comes between the two, and `bytes` are not copied.
    pub async fn send_after(&self, lead: &[u8], bytes: &[u8]) -> io::Result<()> {
        let mut stream = self.stream.lock().await;
        let start = Instant::now();
        for (index, piece) in lead.chunks(PIECE_BYTES).chain(bytes.chunks(PIECE_BYTES)).enumerate() {
            timeout_at(deadline(start, self.grace, (index * PIECE_BYTES) as u64), stream.write_all(piece)).await??;
        }
        Ok(())
    }
}

pub struct Reader<R> {
    stream: R,
    pub grace: Duration,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, grace: GRACE }
    }

    /// `own` is our socket type; the peer must have one of `partners`.
    pub async fn shake_hands<W: AsyncWrite + Unpin>(
        &mut self,
        writer: &Writer<W>,
        own: &str,
        partners: &[&str],
    ) -> io::Result<()> {
        let mut ours = b"\xff\0\0\0\0\0\0\0\x01\x7f\x03\x01NULL".to_vec();
        ours.resize(GREETING_BYTES, 0);
        let property = [b"\x0bSocket-Type", &(own.len() as u32).to_be_bytes()[..], own.as_bytes()].concat();
        let grace = self.grace;
        let exchange = async {
            writer.send(&ours).await?;
            let mut theirs = [self.stream.read_u8().await?; GREETING_BYTES];
            if theirs[0] == 0xff {
                self.stream.read_exact(&mut theirs[1..]).await?;
            }
            if theirs[0] != 0xff || theirs[9] & 1 == 0 || theirs[10] < 3 || theirs[MECHANISM] != ours[MECHANISM] {
                return Err(refusal("it does not speak ZeroMQ 4 without encryption; is its `transport` zeromq?"));
            }
            writer.send(&command("READY", &property)).await?;
            let (flags, header) = self.header().await?;
            let ready = self.small_body(header).await?;
            let kind = counted(&ready, 1).filter(|(name, _)| flags & COMMAND != 0 && *name == b"READY");
            match kind.and_then(|(_, properties)| socket_type(properties)) {
                Some(kind) if partners.iter().any(|partner| partner.as_bytes() == kind) => Ok(()),
                _ => Err(refusal("its kind of socket does not suit this port; are the two ports swapped?")),
            }
        };
        timeout(grace, exchange).await?
    }

    /// Answers pings on the way.
    pub async fn next<W: AsyncWrite + Unpin>(&mut self, writer: &Writer<W>) -> io::Result<Arrival> {
        loop {
            let (flags, header) = self.header().await?;
            if flags & COMMAND == 0 {
                return Ok(Arrival::Frame(header));
            }
            let body = self.small_body(header).await?;
            match counted(&body, 1).ok_or_else(|| refusal("it sent a command without a name"))? {
                (b"PING", [_, _, context @ ..]) => writer.send(&command("PONG", context)).await?,
                (b"PONG", _) => return Ok(Arrival::Pong),
                (b"SUBSCRIBE", prefix) => return Ok(Arrival::Subscription(prefix.into())),
                _ => {}
            }
        }
    }

    async fn header(&mut self) -> io::Result<(u8, Header)> {
        let flags = self.stream.read_u8().await?;
        if flags & !(MORE | LONG | COMMAND) != 0 {
            return Err(refusal("it sent a frame with unknown flags"));
        }
        let length =
            if flags & LONG == 0 { self.stream.read_u8().await?.into() } else { self.stream.read_u64().await? };
        Ok((flags, Header { has_more: flags & MORE != 0, length }))
    }

    pub async fn small_body(&mut self, header: Header) -> io::Result<Vec<u8>> {
        if header.length > MAX_COMMAND_BYTES {
            return Err(refusal("it sent an oversized frame"));
        }
        self.body(header).await
    }

    /// The caller has checked that the length is affordable.
    pub async fn body(&mut self, header: Header) -> io::Result<Vec<u8>> {
        let mut body = Vec::with_capacity(header.length as usize);
        self.copy(header.length, &mut body).await.map(|()| body)
    }

    pub async fn skip(&mut self, header: Header) -> io::Result<()> {
        self.copy(header.length, &mut tokio::io::sink()).await
    }

    async fn copy(&mut self, length: u64, sink: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (start, mut done) = (Instant::now(), 0);
        let mut piece = vec![0; length.min(PIECE_BYTES as u64) as usize];
        while done < length {
            let wanted = (length - done).min(PIECE_BYTES as u64) as usize;
            let count = timeout_at(deadline(start, self.grace, done), self.stream.read(&mut piece[..wanted])).await??;
            if count == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            sink.write_all(&piece[..count]).await?;
            done += count as u64;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    /// The frames that `bytes` hold, and what was sent back.
    fn read_all(bytes: &[u8]) -> (Vec<(bool, Vec<u8>)>, Vec<u8>) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let (mut reader, writer, mut frames) = (Reader::new(bytes), Writer::new(Vec::new()), Vec::new());
            while let Ok(Arrival::Frame(header)) = reader.next(&writer).await {
                let Ok(body) = reader.small_body(header).await else { break };
                frames.push((header.has_more, body));
            }
            (frames, writer.stream.into_inner())
        })
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn messages_survive_a_round_trip(frames in vec(vec(any::<u8>(), 0..600), 1..4)) {
            let (read, _) = read_all(&message(&frames.iter().map(Vec::as_slice).collect::<Vec<_>>()));
            prop_assert!(read.iter().rev().enumerate().all(|(from_end, (more, _))| *more == (from_end > 0)));
            prop_assert_eq!(read.into_iter().map(|(_, body)| body).collect::<Vec<_>>(), frames);
        }

        #[test]
        fn no_more_is_read_than_was_sent(bytes in vec(prop_oneof![0..8_u8, any::<u8>()], 0..80)) {
            prop_assert!(read_all(&bytes).0.iter().map(|(_, body)| body.len() + 2).sum::<usize>() <= bytes.len());
        }
    }

    #[test]
    fn a_ping_gets_its_context_back() {
        assert_eq!(
            read_all(b"\x04\x09\x04PING\0\0ab\0\x01x"),
            (vec![(false, b"x".into())], b"\x04\x07\x04PONGab".into())
        );
    }
}
