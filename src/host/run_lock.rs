//! Lets one state run at a time change the host.
//!
//! The lock is `flock` on the root folder. Every user and every mode finds the same one, it makes no file, and the
//! kernel drops it when its holder dies. But any user can hold that one, so root waits for it only if root has it, and
//! root's runs also lock a folder that no one else can open.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::Observer;
use crate::base::{Context, Result};

/// A root on NFS cannot be locked.
const FOLDERS: [&str; 2] = ["/", "/run"];
/// It has mode 0500, lasts as long as the system, and no state can replace it or open it to others.
const ROOTS_FOLDER: &str = "/proc/1/fd";
const SETUID: u32 = 0o4000;

static HELD: AtomicBool = AtomicBool::new(false);

/// Holds nothing if this process had the lock already.
pub struct RunLock(Vec<File>);

impl Drop for RunLock {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            HELD.store(false, Relaxed);
        }
    }
}

/// `None` while another process has it.
fn lock(folder: &str) -> io::Result<Option<File>> {
    let folder = File::open(folder)?;
    match flock(&folder, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => Ok(None),
        outcome => Ok(outcome.map(|()| Some(folder))?),
    }
}

fn lock_common() -> Result<Option<File>> {
    lock(FOLDERS[0]).or_else(|_| lock(FOLDERS[1])).context(|| "cannot lock / or /run against other state runs")
}

impl Observer {
    /// `None` while another process has it.
    pub fn try_run_lock(&self) -> Result<Option<RunLock>> {
        if HELD.load(Relaxed) {
            return Ok(Some(RunLock(Vec::new())));
        }
        // A chroot may share /proc with the system around it, but is another host.
        let roots = match (self.is_root() && !self.is_chrooted()).then(|| lock(ROOTS_FOLDER)) {
            Some(Ok(None)) => return Ok(None),
            Some(Ok(held)) => held,
            // Without /proc, root takes its turn like any user.
            Some(Err(_)) | None => None,
        };
        let common = match lock_common()? {
            None if roots.is_none() || self.common_holder().is_some() => return Ok(None),
            // Its holder may have been a run of root's that has just ended.
            None => lock_common()?,
            held => held,
        };
        HELD.store(true, Relaxed);
        Ok(Some(RunLock(common.into_iter().chain(roots).collect())))
    }

    /// The process that is in the way, if it is another and `/proc` shows it.
    pub fn run_lock_holder(&self) -> Option<u32> {
        self.common_holder().or_else(|| self.lockers("/proc/locks", &[ROOTS_FOLDER]).pop())
    }

    fn is_root(&self) -> bool {
        self.own_ids().0 == 0
    }

    fn common_holder(&self) -> Option<u32> {
        let counts = |&pid: &u32| shares_root(pid) && (!self.is_root() || self.holds_as_root(pid));
        self.lockers("/proc/locks", &FOLDERS).into_iter().find(counts)
    }

    /// The other processes that, by a list of the kernel's, took `flock` on one of the folders.
    fn lockers(&self, list: &str, folders: &[&str]) -> Vec<u32> {
        let inodes: Vec<_> = folders.iter().filter_map(|folder| Some(fs::metadata(folder).ok()?.ino())).collect();
        let locker = |line: &str| {
            let [pid, file, ..] = line.split_once(": FLOCK ")?.1.split_whitespace().skip(2).collect::<Vec<_>>()[..]
            else {
                return None;
            };
            // The device numbers there are not those of `stat` on btrfs and overlayfs.
            let inode = file.rsplit(':').next()?.parse().ok()?;
            pid.parse().ok().filter(|&pid| inodes.contains(&inode) && pid != 0 && pid != self.own_pid())
        };
        self.peek(list).unwrap_or_default().lines().filter_map(locker).collect()
    }

    /// A user's lock can outlive the process that took it, whose id may then go to one of root's. It also lasts through
    /// the start of a program such as sudo, which is root before it asks for a password.
    fn holds_as_root(&self, pid: u32) -> bool {
        let status = self.peek(format!("/proc/{pid}/status")).unwrap_or_default();
        let real_user = status.lines().find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().next());
        let is_setuid = || fs::metadata(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.mode() & SETUID != 0);
        let folder = format!("/proc/{pid}/fdinfo");
        let is_lock = |name: &String| self.lockers(&format!("{folder}/{name}"), &FOLDERS).contains(&pid);
        real_user == Some("0") && !is_setuid() && self.list(&folder).iter().any(is_lock)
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
