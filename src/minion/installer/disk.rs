//! Changes to files that hold after a power cut, and that may be repeated.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::{Context, Result};

#[derive(Clone, PartialEq)]
pub struct Content {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Content>> {
    let read = || Ok(Content { mode: fs::metadata(path)?.permissions().mode() & 0o7777, bytes: fs::read(path)? });
    unless_absent(read()).context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step, so a program that runs from it goes on running.
pub fn write(path: &Path, content: &Content) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        fs::create_dir_all(folder)?;
        let mut new = tempfile::Builder::new().prefix(".natron-").tempfile_in(folder)?;
        new.as_file_mut().write_all(&content.bytes)?;
        new.as_file().set_permissions(Permissions::from_mode(content.mode))?;
        new.as_file().sync_all()?;
        new.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// Removes a file, or a folder with all that is in it.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|info| info.is_dir());
    let removed = if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    unless_absent(removed).map(drop).context(|| format!("cannot remove {}", path.display()))
}

/// A link that points nowhere counts too.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Gives the file a second name, under which it outlasts its replacement.
pub fn keep_aside(path: &Path) -> Result<()> {
    remove(&aside(path))?;
    fs::hard_link(path, aside(path)).context(|| format!("cannot keep a copy of {}", path.display()))
}

pub fn bring_back(path: &Path) -> Result<()> {
    unless_absent(fs::rename(aside(path), path)).context(|| format!("cannot put {} back", path.display()))?;
    // Renaming does nothing if both names are still one file's.
    remove(&aside(path))
}

fn aside(path: &Path) -> PathBuf {
    path.with_added_extension("before-natron")
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
