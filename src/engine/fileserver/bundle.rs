//! What a job asks about `salt://` files, and what it is told. One answer covers many files, to save round trips.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::with_folders_above;
use crate::base::Map;

/// A larger file is never in a [`Bundle`]; it is streamed.
pub const MAX_BUNDLED_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileInfo {
    /// In lower-case hex.
    pub sha256: String,
    pub size: u64,
    /// With the bits of the file's type, as `stat` gives it.
    pub mode: u32,
}

/// The paths of one environment, each list sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// It tells only of these, and of what is below them. The root is the empty path.
    pub folders: Vec<String>,
    /// Links to files are among them.
    pub files: Vec<String>,
    pub dirs: Vec<String>,
    /// Each link that stays inside its root, and what it holds.
    pub symlinks: Map,
    /// Whether a file that is not listed does not exist. A master's list may be some seconds old.
    pub is_current: bool,
}

impl Listing {
    pub fn covers(&self, path: &str) -> bool {
        with_folders_above(path).any(|above| self.folders.iter().any(|folder| folder == above))
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.binary_search_by(|file| file.as_str().cmp(path)).is_ok()
    }

    pub fn has_dir(&self, path: &str) -> bool {
        self.dirs.binary_search_by(|dir| dir.as_str().cmp(path)).is_ok()
    }

    /// The files whose paths start with `prefix`.
    pub fn files_with_prefix(&self, prefix: &str) -> &[String] {
        let rest = &self.files[self.files.partition_point(|file| file.as_str() < prefix)..];
        &rest[..rest.partition_point(|file| file.starts_with(prefix))]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Need {
    Environments,
    /// The answer may cover more than this folder.
    Listing {
        folder: String,
    },
    Info {
        path: String,
    },
    /// The one need that may be left unanswered; the file is then streamed.
    Content {
        path: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wanted {
    pub saltenv: String,
    pub need: Need,
    /// What will probably be needed later.
    pub infos_soon: Vec<String>,
    pub contents_soon: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub environments: Option<Vec<String>>,
    pub listing: Option<Listing>,
    pub bundled_files: Vec<BundledFile>,
    /// The files are on the job's own machine, where it may change them, so the parcels are not to be remembered.
    pub is_local: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BundledFile {
    pub path: String,
    /// `None` if there is no such file.
    pub info: Option<FileInfo>,
    #[serde(with = "serde_bytes")]
    pub content: Option<Vec<u8>>,
}

/// Hashes and counts what passes through it.
pub struct Hashing<'a> {
    sink: &'a mut dyn Write,
    hash: Sha256,
    size: u64,
}

impl<'a> Hashing<'a> {
    pub fn new(sink: &'a mut dyn Write) -> Self {
        Self { sink, hash: Sha256::new(), size: 0 }
    }

    pub fn finish(self, mode: u32) -> FileInfo {
        FileInfo { sha256: hex::encode(self.hash.finalize()), size: self.size, mode }
    }
}

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write_all(bytes)?;
        self.hash.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl FileInfo {
    pub fn of_bytes(content: &[u8], mode: u32) -> Self {
        Self { sha256: hex::encode(Sha256::digest(content)), size: content.len() as u64, mode }
    }

    pub fn of_stream(input: &mut dyn Read, mode: u32) -> io::Result<Self> {
        let mut nowhere = io::sink();
        let mut hashing = Hashing::new(&mut nowhere);
        io::copy(&mut io::BufReader::with_capacity(64 << 10, input), &mut hashing)?;
        Ok(hashing.finish(mode))
    }
}
