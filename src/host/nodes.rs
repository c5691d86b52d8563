//! Device nodes and pipes, and changes to a file in place.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{FileType, OFlags};

use super::place::{Aspect, Follow, Place};
use super::process::refuse_if_stopped;
use super::{Host, Ownership};
use crate::base::{Context, Result};

impl Host {
    /// Nobody can open it before it has its owner and mode.
    pub fn make_node(&self, path: &Path, kind: FileType, [major, minor]: [u32; 2], wanted: Ownership) -> Result<()> {
        self.note_file(path, Follow::Folders, Aspect::Whole)?;
        refuse_if_stopped()?;
        let made = Place::find(path, Follow::Folders).and_then(|place| make(&place, kind, major, minor));
        made.context(|| format!("cannot make {}", path.display()))?;
        self.set_ownership(path, Follow::Folders, wanted).inspect_err(|_| drop(self.remove(path)))
    }

    /// Opens a file that exists, to write without replacing it.
    pub fn open_in_place(&self, path: &Path) -> Result<File> {
        match self.is_file(path) {
            true => self.note_file(path, Follow::Trusted, Aspect::Whole)?,
            false => self.note_lasting(&format!("what was written to {}", path.display()))?,
        }
        refuse_if_stopped()?;
        let open = || io::Result::Ok(Place::find(path, Follow::Trusted)?.open(OFlags::WRONLY)?.into());
        open().context(|| format!("cannot write {}", path.display()))
    }
}

#[cfg(target_os = "linux")]
fn make(place: &Place, kind: FileType, major: u32, minor: u32) -> io::Result<()> {
    let device = rustix::fs::makedev(major, minor);
    Ok(rustix::fs::mknodat(&place.folder, &place.name, kind, rustix::fs::Mode::empty(), device)?)
}

#[cfg(not(target_os = "linux"))]
fn make(_place: &Place, _kind: FileType, _major: u32, _minor: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
