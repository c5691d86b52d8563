//! The keeper's socket: where it lies, who may use it, and the frames on it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytes::{BufMut, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::base::{Context, Error, ErrorKind, Result, message};
use crate::thin::protocol::{self, HEADER_BYTES};

/// The start of a socket's name: the version of the messages that list and close connections.
const FORMAT: &str = "keeper2-";
/// With a socket's name, this fits the 104 bytes that the strictest system allows.
const LONGEST_FOLDER: usize = 80;
const LARGEST_FRAME: u64 = 64 << 20;
/// macOS refuses a call both when the keeper is busy and when it is gone.
const REFUSALS_LAST: Duration = Duration::from_secs(1);

fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Where this user's keepers listen. It may not exist.
pub fn folder() -> PathBuf {
    let name = format!("natron-keeper-{}", own_uid());
    // Under sudo, the variable may still name the first user's folder.
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let runtime = runtime.filter(|folder| folder.metadata().is_ok_and(|info| info.uid() == own_uid()));
    let choices = runtime.map(|folder| folder.join("natron")).into_iter().chain([std::env::temp_dir().join(&name)]);
    let mut usable = choices.filter(|folder| folder.is_absolute() && folder.as_os_str().len() <= LONGEST_FOLDER);
    usable.next().unwrap_or_else(|| Path::new("/tmp").join(name))
}

/// Makes the folder if need be. Another user who could write in it could pass for the keeper.
pub fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().mode(0o700).create(folder);
    let info = folder.symlink_metadata().map_err(|cause| made.err().unwrap_or(cause));
    let info = info.context(|| format!("cannot make {}", folder.display()))?;
    if info.is_dir() && info.uid() == own_uid() && info.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Io, format!("{} is not a folder of your own with mode 0700", folder.display()))
        .hint("remove it, or set XDG_RUNTIME_DIR to a folder of yours"))
}

/// Held while a socket is made or removed.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let folder = File::open(folder)?;
    folder.lock().map(|()| folder)
}

/// The socket of this very build, so that a new natron never meets an old one's thins.
pub fn own_path() -> PathBuf {
    let program = std::env::current_exe().and_then(fs::metadata).map(|info| (info.len(), info.modified().ok()));
    let build = Sha256::digest(format!("{} {:?}", env!("CARGO_PKG_VERSION"), program.ok()));
    folder().join(format!("{FORMAT}{}", hex::encode(&build[..6])))
}

/// The sockets of every build.
pub fn all_paths() -> Vec<PathBuf> {
    let entries = fs::read_dir(folder()).into_iter().flatten().flatten();
    let is_socket = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(FORMAT.as_bytes());
    entries.filter(is_socket).map(|entry| entry.path()).collect()
}

/// Connects, and sends the message that says what the connection is for.
pub async fn call(path: &Path, first: impl Serialize) -> io::Result<(Reader, Writer)> {
    let start = Instant::now();
    let is_busy = |cause: &io::Error| match cause.kind() {
        io::ErrorKind::ConnectionRefused => cfg!(target_os = "macos") && start.elapsed() < REFUSALS_LAST,
        kind => kind == io::ErrorKind::WouldBlock,
    };
    let stream = loop {
        match UnixStream::connect(path).await {
            // Many hosts at once fill the backlog.
            Err(cause) if is_busy(&cause) => tokio::time::sleep(Duration::from_millis(5)).await,
            other => break other?,
        }
    };
    let (reader, mut writer) = split(stream)?;
    writer.send(first).await?;
    Ok((reader, writer))
}

/// Refuses any peer but this user, root included.
pub fn split(stream: UnixStream) -> io::Result<(Reader, Writer)> {
    if stream.peer_cred()?.uid() != own_uid() {
        return Err(io::Error::other("another user is at the other end of the socket"));
    }
    let (reader, writer) = stream.into_split();
    Ok((Reader { half: reader, received: BytesMut::new() }, Writer { half: writer, unsent: BytesMut::new() }))
}

pub struct Reader {
    half: OwnedReadHalf,
    received: BytesMut,
}

impl Reader {
    /// Cancel-safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            let mut wanted = 4096;
            if let Some(header) = self.received.first_chunk() {
                let end = HEADER_BYTES + protocol::frame_length(*header, LARGEST_FRAME).map_err(io::Error::other)?;
                if self.received.len() >= end {
                    return message::read(&self.received.split_to(end)[HEADER_BYTES..]).map_err(io::Error::other);
                }
                wanted = wanted.max(end - self.received.len());
            }
            self.received.reserve(wanted);
            if self.half.read_buf(&mut self.received).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

pub struct Writer {
    half: OwnedWriteHalf,
    unsent: BytesMut,
}

impl Writer {
    /// If this is cancelled, the rest of the message goes out before the next.
    pub async fn send(&mut self, message: impl Serialize) -> io::Result<()> {
        self.queue(message)?;
        self.flush().await
    }

    pub fn queue(&mut self, message: impl Serialize) -> io::Result<()> {
        protocol::write_frame(&mut (&mut self.unsent).writer(), message)
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.half.write_all_buf(&mut self.unsent).await
    }
}
