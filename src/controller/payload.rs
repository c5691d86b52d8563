//! The static program for hosts, in one build for each architecture.

use std::io::Read;
use std::sync::{LazyLock, OnceLock};

use bytes::Bytes;

use crate::base::{Context, Error, ErrorKind, Result};

/// It is the minion too, when it is started as one.
pub const PROGRAM: &str = "natron-thin";
pub const SMALL_PROGRAM: &str = "natron-small-thin";
/// The digest of the source that this natron's payloads are built from.
pub const SOURCE: &str = env!("NATRON_PAYLOAD_SOURCE");
const MAX_PROGRAM_BYTES: u64 = 256 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Payload {
    pub arch: String,
    pub sha256: String,
    pub crc32: u32,
    pub gzip: Bytes,
    /// A quarter smaller. Empty in a debug build.
    pub xz: Bytes,
    /// Made for the first host that needs it.
    pub unpacked: OnceLock<Result<Bytes>>,
}

/// Those that are embedded.
pub static ALL: LazyLock<Vec<Payload>> = LazyLock::new(|| embedded().map(|[whole, _]| whole).collect());
/// The small thin of each. A bundle has none.
pub static SMALL: LazyLock<Vec<Payload>> = LazyLock::new(|| embedded().map(|[_, small]| small).collect());

fn embedded() -> impl Iterator<Item = [Payload; 2]> {
    include!(concat!(env!("OUT_DIR"), "/payloads.rs")).into_iter()
}

impl Payload {
    /// Its small thin, or else itself.
    pub fn smallest(&self) -> &Self {
        SMALL.iter().find(|small| small.arch == self.arch).unwrap_or(self)
    }

    /// The programs that can unpack it, each with what to send, the smallest first.
    pub fn packings(&self) -> impl Iterator<Item = (&'static str, &Bytes)> {
        [("xz", &self.xz), ("gzip", &self.gzip)].into_iter().filter(|(_, bytes)| !bytes.is_empty())
    }

    /// What a host gets that named this program. One that has none gets the payload unpacked.
    pub fn upload(&self, unpacker: &str) -> Result<Bytes> {
        match self.packings().find(|(name, _)| *name == unpacker) {
            Some((_, bytes)) => Ok(bytes.clone()),
            None => self.unpacked.get_or_init(|| self.unpack()).clone(),
        }
    }

    fn unpack(&self) -> Result<Bytes> {
        let (mut binary, mut stream) = (Vec::new(), flate2::read::GzDecoder::new(&*self.gzip).take(MAX_PROGRAM_BYTES));
        let read = stream.read_to_end(&mut binary).context(|| format!("cannot unpack {PROGRAM}"));
        let whole = read.and_then(|_| match stream.limit() {
            0 => Err(Error::config(format!("{PROGRAM} is larger than {} MiB", MAX_PROGRAM_BYTES >> 20))),
            _ => Ok(binary.into()),
        });
        whole.map_err(|error| error.of_kind(ErrorKind::Deploy))
    }
}
