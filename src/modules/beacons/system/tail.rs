//! Follows a file that grows, through truncation and rotation.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::base::{Context, Result};
use crate::host::Observer;

/// The most that one look reads.
pub const MOST_BYTES: usize = 4 << 20;

pub struct Tail {
    path: PathBuf,
    has_looked: bool,
    /// Kept open, so that the last lines of a rotated file are not lost.
    open: Option<(File, u64)>,
}

impl Tail {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), has_looked: false, open: None }
    }

    /// What was added since the last call; the first gives nothing. `complete` says how much of some bytes is whole
    /// records, and the rest waits for a later call.
    pub fn read(&mut self, host: &Observer, complete: fn(&[u8]) -> usize) -> Result<Vec<u8>> {
        let (doing, mut bytes) = (|| format!("cannot read {}", self.path.display()), Vec::new());
        let named = host.info(&self.path, true)?;
        if let Some((file, offset)) = &mut self.open {
            let info = file.metadata().context(doing)?;
            *offset = if info.len() < *offset { 0 } else { *offset };
            file.seek(SeekFrom::Start(*offset)).context(doing)?;
            file.take(MOST_BYTES as u64).read_to_end(&mut bytes).context(doing)?;
            bytes.truncate(complete(&bytes));
            *offset += bytes.len() as u64;
            if !bytes.is_empty() || named.as_ref().is_none_or(|it| (it.dev(), it.ino()) == (info.dev(), info.ino())) {
                return Ok(bytes);
            }
        }
        if let Some(info) = named {
            self.open = Some((host.open_regular(&self.path)?, if self.has_looked { 0 } else { info.len() }));
        }
        self.has_looked = true;
        Ok(bytes)
    }
}
