//! The thin's care of its own file. The stub starts it inside the cache folder, so names are relative.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{CACHED_PREFIX, UPLOAD_PREFIX};
use crate::base::{Context, Error, ErrorKind, Result};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// An upload that has not grown for this long is nobody's.
const STALLED: Duration = Duration::from_secs(600);

/// Gives a finished upload its place, if it arrived whole.
pub fn install(upload: &Path, sha256: &str, name: &str) -> Result<()> {
    let mut hasher = Sha256::new();
    read_in_blocks(upload, |block| hasher.update(block))?;
    if hex::encode(hasher.finalize()) != sha256 {
        return Err(Error::new(ErrorKind::Deploy, "the upload arrived damaged"));
    }
    // Other versions stay for a while, since a second controller may be using one.
    remove_older(Path::new("."), CACHED_PREFIX, 30 * DAY);
    remove_older(Path::new("."), UPLOAD_PREFIX, DAY);
    fs::rename(upload, name).context(|| "cannot put the upload in its place")
}

/// Notices damage since the upload, at a fraction of the cost of SHA-256.
pub fn check(program: &Path, crc32: &str) -> Result<()> {
    let mut hasher = crc32fast::Hasher::new();
    read_in_blocks(program, |block| hasher.update(block))?;
    if hasher.finalize().to_string() != crc32 {
        return Err(Error::new(ErrorKind::Deploy, "the cached thin is damaged"));
    }
    Ok(())
}

/// Removes every thin in `folder`, and then the folder, provided that it is our own.
pub fn wipe(folder: &Path) {
    if is_private(folder) {
        remove_older(folder, CACHED_PREFIX, Duration::ZERO);
        remove_older(folder, UPLOAD_PREFIX, STALLED);
        remove_if_empty(folder);
    }
}

/// Removes an empty folder that looks as if the stub had made it.
fn remove_if_empty(folder: &Path) {
    if is_private(folder) {
        // It fails while another run has a file there, which is as it should be.
        let _ = fs::remove_dir(folder);
    }
}

/// Removes `folder` and those above it, if they are empty, as far as the one that `existed` before the stub ran.
pub fn prune(folder: &Path, existed: &str) {
    remove_if_empty(folder);
    for made in folder.ancestors().take_while(|path| path.as_os_str().len() > existed.len()) {
        let _ = fs::remove_dir(made);
    }
}

fn is_private(folder: &Path) -> bool {
    let me = rustix::process::geteuid().as_raw();
    folder.symlink_metadata().is_ok_and(|info| info.is_dir() && info.uid() == me && info.mode() & 0o777 == 0o700)
}

fn remove_older(folder: &Path, prefix: &str, age: Duration) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|info| info.modified());
        let old = modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age);
        if old && entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            // Another run may have removed it first.
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn read_in_blocks(path: &Path, mut consume: impl FnMut(&[u8])) -> Result<()> {
    let doing = || format!("cannot read {}", path.display());
    let mut file = File::open(path).context(doing)?;
    let mut block = [0; 32 << 10];
    loop {
        match file.read(&mut block).context(doing)? {
            0 => return Ok(()),
            count => consume(&block[..count]),
        }
    }
}
