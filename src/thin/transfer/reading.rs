//! From files to pieces.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{MAX_DEPTH, Piece};
use crate::base::{Context, Error, Result};
use crate::host::Observer;

const PIECE_BYTES: u64 = 96 << 10;

/// All that is to be sent, each folder before what it holds.
#[derive(Default)]
pub struct Sources(Vec<Entry>);

struct Entry {
    source: PathBuf,
    /// Below the destination.
    path: PathBuf,
    info: Metadata,
}

impl Sources {
    /// Each source comes with its name at the destination, which is empty for a folder that gives only its content.
    /// A source that is a link is followed; one inside a folder is not.
    pub fn list(sources: impl IntoIterator<Item = (PathBuf, PathBuf)>) -> Result<Self> {
        let mut all = Self::default();
        for (source, path) in sources {
            let info = source.metadata().context(|| format!("cannot read {}", source.display()))?;
            if !info.is_file() && !info.is_dir() {
                return Err(Error::usage(format!("{} is neither a file nor a folder", source.display())));
            }
            all.add(Entry { source, path, info }, 0)?;
        }
        let mut seen = HashSet::new();
        if let Some(twice) = all.0.iter().find(|entry| !entry.info.is_dir() && !seen.insert(&entry.path)) {
            return Err(Error::usage(format!("two files would both become {}", twice.path.display()))
                .hint("copy them with separate commands"));
        }
        Ok(all)
    }

    fn add(&mut self, entry: Entry, depth: usize) -> Result<()> {
        if depth == MAX_DEPTH {
            return Err(Error::usage(format!("{} is more than {MAX_DEPTH} folders deep", entry.source.display())));
        }
        let children = if entry.info.is_dir() { Observer.children(&entry.source)? } else { Vec::new() };
        let folder = entry.path.clone();
        self.0.extend((folder != Path::new("")).then_some(entry));
        children.into_iter().try_for_each(|(source, info)| {
            self.add(Entry { path: folder.join(source.file_name().unwrap_or_default()), source, info }, depth + 1)
        })
    }

    pub fn is_one_file(&self) -> bool {
        matches!(&self.0[..], [only] if only.info.is_file())
    }

    pub fn send(&self, emit: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        emit(Piece::Total { bytes: self.0.iter().filter(|it| it.info.is_file()).map(|it| it.info.len()).sum() })?;
        for entry @ Entry { source, path, info } in &self.0 {
            let (path, mode) = (path.as_os_str().as_bytes().into(), info.mode());
            if info.is_dir() {
                emit(Piece::Folder { path, mode })?;
            } else if info.is_file() {
                emit(Piece::File { path, mode })?;
                entry.send_content(emit)?;
            } else {
                emit(Piece::Other {
                    path,
                    target: Observer.link_target(source).map(|it| it.as_os_str().as_bytes().into()),
                })?;
            }
        }
        emit(Piece::End)
    }
}

impl Entry {
    fn send_content(&self, emit: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        let reading = || format!("cannot read {}", self.source.display());
        let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&self.source);
        let (info, file) = file.and_then(|file| Ok((file.metadata()?, file))).context(reading)?;
        if !info.is_file() {
            return Err(Error::execution("it is no longer a file").at(reading()));
        }
        // A log that grows must have an end. The kernel's files give no true size.
        let mut rest = file.take(if info.len() == 0 { u64::MAX } else { info.len() });
        loop {
            let mut bytes = Vec::with_capacity(PIECE_BYTES.min(rest.limit()) as usize);
            match (&mut rest).take(PIECE_BYTES).read_to_end(&mut bytes).context(reading)? {
                0 => return emit(Piece::EndOfFile),
                _ => emit(Piece::Data { bytes })?,
            }
        }
    }
}
