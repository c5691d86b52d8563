//! Reading OpenSSH's files, most of which need not exist.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use crate::base::{Context, Result, text};

/// A file that exists and cannot be read is an error. Comments in another encoding are not, as ssh takes them.
pub fn read_if_present(path: &Path) -> Result<Option<String>> {
    let size = match path.metadata() {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(None),
        found => found.context(|| format!("cannot read {}", path.display()))?.len(),
    };
    let content = text::read_file(path).or_else(|error| {
        let bytes = (size <= text::MAX_FILE_BYTES && path.is_file()).then(|| std::fs::read(path).ok()).flatten();
        bytes.filter(|bytes| !bytes.contains(&0)).map(text::lossy).ok_or(error)
    });
    content.map(Some)
}

/// `key` and `-cert.pub` give `key-cert.pub`.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
