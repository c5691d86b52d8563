//! The static programs that `build.rs` embedded.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;

use crate::value::{Context, Error, ErrorKind, Result};

pub const THIN: &str = "natron-thin";
pub const MINION: &str = "natron-minion";

#[derive(Debug)]
pub struct Payload {
    pub program: &'static str,
    pub arch: &'static str,
    pub sha256: &'static str,
    pub crc32: u32,
    pub gzip: &'static [u8],
    /// A quarter smaller. Empty in a debug build.
    pub xz: &'static [u8],
}

pub static ALL: &[Payload] = include!(concat!(env!("OUT_DIR"), "/payloads.rs"));

/// Every build of `program` that we carry.
pub fn builds(program: &str) -> impl Iterator<Item = &'static Payload> {
    ALL.iter().filter(move |payload| payload.program == program)
}

/// The build for a host that gave `system` as its `uname -sm`.
pub fn for_system(program: &str, system: &str) -> Result<&'static Payload> {
    let arch = match system.strip_prefix("Linux ") {
        Some("amd64") => "x86_64",
        Some("arm64") => "aarch64",
        other => other.unwrap_or_default(),
    };
    // A host without `uname` gets what we have; if that is wrong, it will not start.
    builds(program).find(|payload| payload.arch == arch || system.is_empty()).ok_or_else(|| {
        let carried: Vec<_> = builds(program).map(|payload| format!("Linux {}", payload.arch)).collect();
        Error::new(
            ErrorKind::Deploy,
            format!("this natron has no payload for {system}, only for {}", carried.join(", ")),
        )
        .hint("use -r for this host, or a natron built for its architecture")
    })
}

impl Payload {
    /// The programs that can unpack it, each with what to send, the smallest first.
    pub fn packings(&self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        [("xz", self.xz), ("gzip", self.gzip)].into_iter().filter(|(_, bytes)| !bytes.is_empty())
    }

    /// What a host gets that named this program. One that has none gets the payload unpacked.
    pub fn upload(&self, unpacker: &str) -> Result<Bytes> {
        if let Some((_, bytes)) = self.packings().find(|(name, _)| *name == unpacker) {
            return Ok(Bytes::from_static(bytes));
        }
        static UNPACKED: Mutex<BTreeMap<&str, Bytes>> = Mutex::new(BTreeMap::new());
        let mut unpacked = UNPACKED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(binary) = unpacked.get(self.sha256) {
            return Ok(binary.clone());
        }
        let mut binary = Vec::new();
        flate2::read::GzDecoder::new(self.gzip).read_to_end(&mut binary).context(|| "cannot unpack the payload")?;
        Ok(unpacked.entry(self.sha256).or_insert(binary.into()).clone())
    }
}
