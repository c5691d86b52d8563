//! Small versioned JSON files in the controller's cache folder.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::base::{Context, Error, Result, Value, json, map};

const FORMAT_VERSION: i32 = 1;

/// The file in `folder` for `key`, which may be any text.
pub fn path_for(folder: &Path, key: &str) -> PathBuf {
    folder.join(format!("{}.json", hex::encode(&Sha256::digest(key)[..16])))
}

pub fn read(path: &Path) -> Result<Option<Value>> {
    let text = match std::fs::read_to_string(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.context(|| format!("cannot read {}", path.display()))?,
    };
    let stored = json::parse(&text).map_err(|error| error.at(path.display()))?;
    if stored.get("version") != Some(&FORMAT_VERSION.into()) {
        return Err(Error::config(format!("{} was written by a newer natron", path.display())));
    }
    Ok(stored.get("data").cloned())
}

/// Replaces the file in one step. Only its owner can read it.
pub fn write(path: &Path, data: Value) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let replace = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let stored = map! { "version" => FORMAT_VERSION, "data" => data }.into();
        file.write_all(json::to_string(&stored, &json::Style::default()).as_bytes())?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    };
    replace().context(|| format!("cannot write {}", path.display()))
}
