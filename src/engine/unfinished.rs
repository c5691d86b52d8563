//! A record that outlasts a step which fails or is cut off, for steps that a later check cannot see to be missing.

use std::path::PathBuf;

use super::Probe;
use super::files::cache::cache_folder;
use super::fileserver::FileInfo;
use crate::base::Result;
use crate::host::{Follow, Host, Observer, Ownership};

/// In the cache. It has an empty folder for each step, named by a hash. The number is that of the format.
const FOLDER: &str = "unfinished-steps-1";

pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn step(probe: &Probe, name: &str) -> Result<Self> {
        Ok(Self(cache_folder(probe.identity())?.join(FOLDER).join(FileInfo::of_bytes(name.as_bytes(), 0).sha256)))
    }

    pub fn is_recorded(&self) -> bool {
        Observer.is_dir(&self.0)
    }

    pub fn record(&self, host: &Host) -> Result<()> {
        host.make_folders(&self.0, Follow::Folders, Ownership::default()).map(drop)
    }

    pub fn clear(&self, host: &Host) -> Result<()> {
        host.remove(&self.0).map(drop)
    }
}
