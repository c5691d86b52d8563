//! Lets one state run at a time change the host.
//!
//! The lock is `flock` on the root folder. Every user and every mode finds the same one, it makes no file, and the
//! kernel drops it when its holder dies.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::Host;
use crate::value::{Context, Result};

/// A root on NFS cannot be locked.
const FOLDERS: [&str; 2] = ["/", "/run"];

static HELD: AtomicBool = AtomicBool::new(false);

/// Holds nothing if this process had the lock already.
pub struct RunLock(Option<File>);

impl Drop for RunLock {
    fn drop(&mut self) {
        if self.0.is_some() {
            HELD.store(false, Relaxed);
        }
    }
}

impl Host {
    /// `None` while another process has it.
    pub fn try_run_lock(&self) -> Result<Option<RunLock>> {
        if HELD.load(Relaxed) {
            return Ok(Some(RunLock(None)));
        }
        let lock = |folder: &str| -> std::io::Result<Option<RunLock>> {
            let folder = File::open(folder)?;
            match flock(&folder, FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::WOULDBLOCK) => return Ok(None),
                outcome => outcome?,
            }
            HELD.store(true, Relaxed);
            Ok(Some(RunLock(Some(folder))))
        };
        lock(FOLDERS[0]).or_else(|_| lock(FOLDERS[1])).context(|| "cannot lock / or /run against other state runs")
    }

    /// The process that has the lock, if it is another and `/proc` shows it.
    pub fn run_lock_holder(&self) -> Option<u32> {
        let inodes = FOLDERS.map(|folder| fs::metadata(folder).ok().map(|info| info.ino().to_string()));
        // The device numbers there are not those of `stat` on btrfs and overlayfs.
        self.peek("/proc/locks")?.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, "WRITE", pid, file, ..] if inodes.contains(&file.rsplit(':').next().map(String::from)) => {
                pid.parse().ok().filter(|&pid| pid != 0 && pid != self.own_pid() && shares_root(pid))
            }
            _ => None,
        })
    }

    /// Whether that process started this one, however indirectly.
    pub fn descends_from(&self, ancestor: u32) -> bool {
        let parent = |pid: &u32| -> Option<u32> {
            self.peek(format!("/proc/{pid}/stat"))?.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
        };
        std::iter::successors(Some(self.own_pid()), parent).any(|pid| pid == ancestor)
    }
}

/// A container's root may have the inode number of ours. Another user's process gets the benefit of the doubt.
fn shares_root(pid: u32) -> bool {
    let device = |path: &str| fs::metadata(path).ok().map(|info| info.dev());
    device(&format!("/proc/{pid}/root")).is_none_or(|theirs| Some(theirs) == device("/"))
}
