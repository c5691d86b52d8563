//! The two halves of a connection. A peer that is too slow is given up, so that it cannot hold memory for long.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

/// By default a transfer may take this long, and longer by its size at the least rate.
pub const GRACE: Duration = Duration::from_secs(15);
const LEAST_BYTES_PER_SECOND: f64 = 16_384.0;
const PIECE_BYTES: usize = 64 << 10;
/// A master has two for each minion.
const BUFFER_BYTES: usize = 1024;

pub fn refusal(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

fn deadline(start: Instant, grace: Duration, bytes_done: u64) -> Instant {
    start + grace + Duration::from_secs_f64(bytes_done as f64 / LEAST_BYTES_PER_SECOND)
}

pub struct Connection {
    pub reader: Reader,
    pub writer: Writer,
}

impl Connection {
    pub fn plain(stream: TcpStream) -> Self {
        Self::of_halves(stream.into_split())
    }

    pub fn of_halves(
        halves: (impl AsyncRead + Unpin + Send + 'static, impl AsyncWrite + Unpin + Send + 'static),
    ) -> Self {
        Self {
            reader: Reader { stream: BufReader::with_capacity(BUFFER_BYTES, Box::new(halves.0)), grace: GRACE },
            writer: Writer { stream: Mutex::new(Box::new(halves.1)), grace: GRACE },
        }
    }

    /// No transfer is given up before `limit`.
    pub fn allow(&mut self, limit: Duration) {
        (self.reader.grace, self.writer.grace) = (limit + GRACE, limit + GRACE);
    }
}

/// Shared between the task that answers pings and the one that sends messages.
pub struct Writer {
    stream: Mutex<Box<dyn AsyncWrite + Unpin + Send>>,
    grace: Duration,
}

impl Writer {
    pub async fn send(&self, bytes: &[u8]) -> io::Result<()> {
        self.send_after(Vec::new(), bytes).await
    }

    /// Nothing comes between the two. Large `bytes` are not copied, and small ones share a packet with `lead`.
    pub async fn send_after(&self, mut lead: Vec<u8>, mut bytes: &[u8]) -> io::Result<()> {
        if !lead.is_empty() && bytes.len() < PIECE_BYTES {
            lead.extend(std::mem::take(&mut bytes));
        }
        let mut stream = self.stream.lock().await;
        let start = Instant::now();
        for (index, piece) in lead.chunks(PIECE_BYTES).chain(bytes.chunks(PIECE_BYTES)).enumerate() {
            let writing = async {
                stream.write_all(piece).await?;
                stream.flush().await
            };
            timeout_at(deadline(start, self.grace, (index * PIECE_BYTES) as u64), writing).await??;
        }
        Ok(())
    }
}

pub struct Reader {
    stream: BufReader<Box<dyn AsyncRead + Unpin + Send>>,
    pub grace: Duration,
}

/// How far a message has come.
pub struct Transfer {
    start: Instant,
    pub bytes: u64,
}

impl Transfer {
    pub fn begin() -> Self {
        Self { start: Instant::now(), bytes: 0 }
    }

    /// A wait on our side is not the peer's fault.
    pub fn excuse(&mut self, wait: Duration) {
        self.start += wait;
    }
}

impl Reader {
    /// The next byte, which stays unread. It waits for as long as that takes.
    pub async fn peek(&mut self) -> io::Result<u8> {
        self.stream.fill_buf().await?.first().copied().ok_or_else(|| ErrorKind::UnexpectedEof.into())
    }

    /// Appends the next `count` bytes. The caller has checked that they are affordable.
    pub async fn append(&mut self, count: u64, into: &mut Vec<u8>, transfer: &mut Transfer) -> io::Result<()> {
        into.reserve(count as usize);
        let end = transfer.bytes + count;
        while transfer.bytes < end {
            let mut rest = (&mut self.stream).take(end - transfer.bytes);
            match timeout_at(deadline(transfer.start, self.grace, transfer.bytes), rest.read_buf(into)).await?? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                read => transfer.bytes += read as u64,
            }
        }
        Ok(())
    }

    pub async fn take(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append(count, &mut bytes, &mut Transfer::begin()).await.map(|()| bytes)
    }

    pub async fn skip(&mut self, mut count: u64, transfer: &mut Transfer) -> io::Result<()> {
        while count > 0 {
            let piece = count.min(PIECE_BYTES as u64 / 4);
            self.append(piece, &mut Vec::new(), transfer).await?;
            count -= piece;
        }
        Ok(())
    }
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
