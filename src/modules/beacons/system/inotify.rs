//! The kernel's inotify.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use libc::{IN_CREATE, IN_DELETE, IN_IGNORED, IN_ISDIR, IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO, IN_Q_OVERFLOW};
use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};
use rustix::io::Errno;

use crate::base::{Context, Error, Result};

/// A busy folder must not keep the other beacons from their turn.
const MOST_AT_ONCE: usize = 4096;

pub struct Inotify(OwnedFd);

pub struct Notice {
    pub watch: i32,
    pub mask: u32,
    /// Within a watched folder.
    pub name: Option<PathBuf>,
}

impl Inotify {
    pub fn open() -> Result<Self> {
        let opened = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(std::io::Error::from);
        opened.map(Self).context(|| "cannot use inotify")
    }

    pub fn signal(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Adds to what is watched of a file, whose watch keeps its number. `None` if it is not there.
    pub fn watch(&self, path: &Path, mask: u32) -> Result<Option<i32>> {
        match inotify::add_watch(&self.0, path, WatchFlags::from_bits_retain(mask | libc::IN_MASK_ADD)) {
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(Errno::NOSPC) => Err(Error::execution(format!("cannot watch {}: no watch is left", path.display()))
                .hint("raise the sysctl fs.inotify.max_user_watches")),
            added => {
                added.map(Some).map_err(std::io::Error::from).context(|| format!("cannot watch {}", path.display()))
            }
        }
    }

    /// The kernel answers with `IN_IGNORED`, unless it has ended the watch already.
    pub fn unwatch(&self, watch: i32) {
        let _ = inotify::remove_watch(&self.0, watch);
    }

    /// It does not wait.
    pub fn read(&self) -> Vec<Notice> {
        let (mut buffer, mut notices) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut reader = Reader::new(&self.0, &mut buffer);
        while notices.len() < MOST_AT_ONCE || !reader.is_buffer_empty() {
            let Ok(event) = reader.next() else { break };
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).into());
            notices.push(Notice { watch: event.wd(), mask: event.events().bits(), name });
        }
        notices
    }
}
