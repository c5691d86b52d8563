//! The daemon's own folder, `<cachedir>/natron`, which only its user can enter.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;

use crate::base::{Context, Error, Result};
use crate::host::jobs;

pub fn folder(cache_dir: &Path) -> PathBuf {
    cache_dir.join("natron")
}

pub fn prepare(cache_dir: &Path) -> Result<()> {
    fs::create_dir_all(cache_dir).context(|| format!("cannot make {}", cache_dir.display()))?;
    for folder in [folder(cache_dir), jobs::folder(cache_dir), outbox(cache_dir)] {
        let making = || format!("cannot make {}", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).context(making)?;
        let info = folder.symlink_metadata().context(making)?;
        if !info.is_dir() || info.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::config(format!("{} is a link, or belongs to another user", folder.display()))
                .hint("remove it, or give this minion a `cachedir` of its own"));
        }
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).context(making)?;
    }
    Ok(())
}

/// Keeps other daemons from `path` while the result lives; `None` if one has it.
pub fn lock(path: &Path) -> Result<Option<File>> {
    let file = File::open(path).context(|| format!("cannot open {}", path.display()))?;
    // Some network file systems have no locks.
    let is_taken = rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(rustix::io::Errno::AGAIN);
    Ok((!is_taken).then_some(file))
}

/// Replaces a file in one step. It is not synced, which would slow every job.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        new.write_all(content)?;
        Ok(new.persist(path).map(drop)?)
    };
    write().context(|| format!("cannot write {}", path.display()))
}

pub fn outbox(cache_dir: &Path) -> PathBuf {
    folder(cache_dir).join("returns")
}
