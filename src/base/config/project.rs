//! A project: a folder with `natron.yaml`, which stands in for Salt's `master` file and is found from below.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};

pub const PROJECT_FILE: &str = "natron.yaml";

/// The nearest project at or above `start`.
pub fn around(start: &Path) -> Option<PathBuf> {
    let start = std::path::absolute(Path::new(".").join(start)).ok()?;
    start.ancestors().find(|folder| folder.join(PROJECT_FILE).is_file()).map(Path::to_owned)
}

/// A project runs commands on this machine, so one that another user has put in a place such as /tmp is not taken.
pub fn refuse_if_foreign(folder: &Path, trusted: &[u32]) -> Result<()> {
    let file = folder.join(PROJECT_FILE);
    let infos = [folder.metadata(), file.symlink_metadata(), file.metadata()];
    match infos.iter().flatten().find(|info| info.uid() != 0 && !trusted.contains(&info.uid())) {
        Some(info) => Err(Error::config(format!("{} belongs to the uid {}", file.display(), info.uid()))
            .hint(format!("if you trust it, name it: -c {}", folder.display()))),
        None => Ok(()),
    }
}
