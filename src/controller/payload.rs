//! The static programs for hosts: those that `build.rs` embedded, and then those in bundles.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use bytes::Bytes;
use indexmap::IndexSet;
use tokio::sync::OnceCell;

use super::bundle;
use super::serve::blocking;
use crate::value::{Context, Error, ErrorKind, Result};

pub const THIN: &str = "natron-thin";
pub const MINION: &str = "natron-minion";
/// The digest of the source that this natron's payloads are built from.
pub const SOURCE: &str = env!("NATRON_PAYLOAD_SOURCE");
const MAX_PROGRAM_BYTES: u64 = 256 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Payload {
    pub program: String,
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
pub static ALL: LazyLock<Vec<Payload>> = LazyLock::new(|| include!(concat!(env!("OUT_DIR"), "/payloads.rs")));

/// Every embedded build of `program`.
pub fn builds(program: &str) -> impl Iterator<Item = &'static Payload> {
    ALL.iter().filter(move |payload| payload.program == program)
}

/// All that a run can give its hosts.
#[derive(Default)]
pub struct Payloads {
    /// Each is read when the first host needs it.
    bundles: Vec<(PathBuf, OnceCell<Result<Vec<Payload>>>)>,
}

impl Payloads {
    pub fn with_bundles(paths: Vec<PathBuf>) -> Self {
        Self { bundles: paths.into_iter().map(|path| (path, OnceCell::new())).collect() }
    }

    /// Changes when a bundle does, so that a kept thin is always the one that this run would have started.
    pub fn bundle_versions(&self) -> String {
        let version = |path: &PathBuf| path.metadata().map(|file| (file.len(), file.modified().ok())).ok();
        format!("{:?}", self.bundles.iter().map(|(path, _)| version(path)).collect::<Vec<_>>())
    }

    /// The build for a host that gave `system` as its `uname -sm`.
    pub async fn for_system(&self, program: &str, system: &str) -> Result<&Payload> {
        let arch = match system.strip_prefix("Linux ") {
            Some("amd64") => "x86_64",
            Some("arm64") => "aarch64",
            Some(other) => other,
            None if system.is_empty() => "",
            None => {
                let message = format!("this natron has no payload for {system}: functions run only on Linux");
                return Err(Error::new(ErrorKind::Deploy, message).hint("use -r for this host"));
            }
        };
        // A host without `uname` gets what we have; if that is wrong, it will not start.
        let fits = |payload: &&Payload| payload.program == program && (payload.arch == arch || system.is_empty());
        let mut known: Vec<&Payload> = ALL.iter().collect();
        for (path, read) in &self.bundles {
            if known.iter().any(fits) {
                break;
            }
            let path = path.clone();
            known.extend(
                read.get_or_init(|| blocking(move || bundle::read(&path))).await.as_ref().map_err(Error::clone)?,
            );
        }
        known.iter().copied().find(fits).ok_or_else(|| lacking(program, system, &known))
    }
}

fn lacking(program: &str, system: &str, known: &[&Payload]) -> Error {
    let carried: IndexSet<_> = known.iter().filter(|it| it.program == program).map(|it| it.arch.as_str()).collect();
    let others = match Vec::from_iter(carried).join(", ") {
        none if none.is_empty() => "nor for any other system".to_owned(),
        some => format!("only for Linux {some}"),
    };
    let system = if system.is_empty() { "this host" } else { system };
    Error::new(ErrorKind::Deploy, format!("this natron has no payload for {system}, {others}"))
        .hint("name a bundle with --payload-bundle (`natron bundle` writes one where that target is built), or use -r")
}

impl Payload {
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
        let read = stream.read_to_end(&mut binary).context(|| format!("cannot unpack {}", self.program));
        let whole = read.and_then(|_| match stream.limit() {
            0 => Err(Error::config(format!("{} is larger than {} MiB", self.program, MAX_PROGRAM_BYTES >> 20))),
            _ => Ok(binary.into()),
        });
        whole.map_err(|error| error.of_kind(ErrorKind::Deploy))
    }
}
