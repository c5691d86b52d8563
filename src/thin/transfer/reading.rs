//! From files to pieces.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{Read, Take};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{MAX_DEPTH, Piece};
use crate::base::{Context, Error, Result};
use crate::host::Observer;

const PIECE_BYTES: u64 = 96 << 10;

/// All that is to be sent, each folder before what it holds.
#[derive(Default)]
pub struct Sources {
    entries: Vec<Entry>,
    /// That of the folders which give only their content.
    mode: Option<u32>,
}

/// Is told of what cannot be read. Unless it fails, the rest goes on.
type OnFault<'f> = &'f mut dyn FnMut(Error) -> Result<()>;

struct Entry {
    source: PathBuf,
    /// Below the destination.
    path: PathBuf,
    info: Metadata,
    depth: usize,
}

impl Sources {
    /// Each source comes with its name at the destination, which is empty for a folder that gives only its content.
    /// A source that is a link is followed; one inside a folder is not.
    pub fn list(sources: impl IntoIterator<Item = (PathBuf, PathBuf)>, on_fault: OnFault) -> Result<Self> {
        let mut all = Self::default();
        for (source, path) in sources {
            match source.metadata().context(|| format!("cannot read {}", source.display())) {
                Ok(info) if info.is_file() || info.is_dir() => {
                    all.add(Entry { source, path, info, depth: 0 }, on_fault)?
                }
                Ok(_) => on_fault(Error::usage(format!("{} is neither a file nor a folder", source.display())))?,
                Err(error) => on_fault(error)?,
            }
        }
        let mut seen = HashSet::new();
        if let Some(twice) = all.entries.iter().find(|entry| !entry.info.is_dir() && !seen.insert(&entry.path)) {
            return Err(Error::usage(format!("two files would both become {}", twice.path.display()))
                .hint("copy them with separate commands"));
        }
        Ok(all)
    }

    fn add(&mut self, entry: Entry, on_fault: OnFault) -> Result<()> {
        if entry.depth == MAX_DEPTH {
            return Err(Error::usage(format!("{} is more than {MAX_DEPTH} folders deep", entry.source.display())));
        }
        let children = if entry.info.is_dir() { Observer.children(&entry.source) } else { Ok(Vec::new()) };
        let children = children.or_else(|error| on_fault(error).map(|()| Vec::new()))?;
        let (folder, depth) = (entry.path.clone(), entry.depth + 1);
        if folder == Path::new("") {
            self.mode = Some(entry.info.mode() & self.mode.unwrap_or(u32::MAX));
        } else {
            self.entries.push(entry);
        }
        children.into_iter().try_for_each(|(source, info)| {
            self.add(Entry { path: folder.join(source.file_name().unwrap_or_default()), source, info, depth }, on_fault)
        })
    }

    pub fn is_one_file(&self) -> bool {
        matches!(&self.entries[..], [only] if only.info.is_file())
    }

    pub fn send(&self, emit: &mut dyn FnMut(Piece) -> Result<()>, on_fault: OnFault) -> Result<()> {
        let bytes = self.entries.iter().filter(|it| it.info.is_file()).map(|it| it.info.len()).sum();
        emit(Piece::Total { bytes, mode: self.mode })?;
        for entry @ Entry { source, path, info, depth } in &self.entries {
            let (path, mode, is_named) = (path.as_os_str().as_bytes().into(), info.mode(), *depth == 0);
            if info.is_dir() {
                emit(Piece::Folder { path, mode, is_named })?;
            } else if info.is_file() {
                match entry.open() {
                    Ok(content) => {
                        emit(Piece::File { path, mode, is_named })?;
                        entry.send_content(content, emit)?;
                    }
                    Err(error) => on_fault(error)?,
                }
            } else {
                let target = Observer.link_target(source).map(|it| it.as_os_str().as_bytes().into());
                emit(Piece::Other { path, target })?;
            }
        }
        emit(Piece::End)
    }
}

impl Entry {
    fn open(&self) -> Result<Take<std::fs::File>> {
        let reading = || format!("cannot read {}", self.source.display());
        let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&self.source);
        let (info, file) = file.and_then(|file| Ok((file.metadata()?, file))).context(reading)?;
        if !info.is_file() {
            return Err(Error::execution("it is no longer a file").at(reading()));
        }
        // A log that grows must have an end. The kernel's files give no true size.
        Ok(file.take(if info.len() == 0 { u64::MAX } else { info.len() }))
    }

    fn send_content(&self, mut rest: Take<std::fs::File>, emit: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        let reading = || format!("cannot read {}", self.source.display());
        loop {
            let mut bytes = Vec::with_capacity(PIECE_BYTES.min(rest.limit()) as usize);
            match (&mut rest).take(PIECE_BYTES).read_to_end(&mut bytes).context(reading)? {
                0 => return emit(Piece::EndOfFile),
                _ => emit(Piece::Data { bytes })?,
            }
        }
    }
}
