//! Whose a file is, and its mode.

use std::ffi::CString;
use std::fs::Metadata;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Stat, Uid};
use rustix::io::Errno;

use super::place::{Place, kind};

/// Owner, group and mode. `None` leaves that one as it is, or as the system makes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ownership {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

impl Ownership {
    pub fn of(info: &Metadata) -> Self {
        Self { uid: Some(info.uid()), gid: Some(info.gid()), mode: Some(info.mode() & 0o7777) }
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self { uid: self.uid.or(other.uid), gid: self.gid.or(other.gid), mode: self.mode.or(other.mode) }
    }

    /// What is left open is as in `original`, but its set-id bits do not pass to another owner or group.
    #[must_use]
    pub fn for_copy_of(self, original: Self) -> Self {
        let Self { uid, gid, .. } = self.unlike(original);
        let dropped = uid.map_or(0, |_| 0o4000) | gid.map_or(0, |_| 0o2000);
        self.or(Self { mode: original.mode.map(|mode| mode & !dropped), ..original })
    }

    /// The parts that are not as in `now`.
    #[must_use]
    pub fn unlike(self, now: Self) -> Self {
        let part = |wanted: Option<u32>, now| wanted.filter(|_| wanted != now);
        Self { uid: part(self.uid, now.uid), gid: part(self.gid, now.gid), mode: part(self.mode, now.mode) }
    }

    fn ids(self) -> Option<(Option<Uid>, Option<Gid>)> {
        let id = |id: Option<u32>| id.filter(|id| *id != u32::MAX);
        self.uid.or(self.gid).map(|_| (id(self.uid).map(Uid::from_raw), id(self.gid).map(Gid::from_raw)))
    }

    pub(super) fn give_to(self, file: &impl AsFd) -> io::Result<()> {
        let now = ownership(&rustix::fs::fstat(file)?);
        let change = self.unlike(now);
        if let Some((uid, gid)) = change.ids() {
            // Nobody may have the new owner's rights under the old mode, nor the reverse.
            if let Some((old, new)) = now.mode.zip(change.mode) {
                rustix::fs::fchmod(file, Mode::from_raw_mode((old & new) as _))?;
            }
            rustix::fs::fchown(file, uid, gid)?;
        }
        // A new owner clears the set-id bits.
        if let Some(mode) = self.mode.filter(|_| change != Self::default()) {
            rustix::fs::fchmod(file, Mode::from_raw_mode(mode as _))?;
        }
        Ok(())
    }

    pub(super) fn give_at(self, place: &Place) -> io::Result<()> {
        let kind = kind(&place.stat()?.ok_or(Errno::NOENT)?);
        if matches!(kind, FileType::RegularFile | FileType::Directory) {
            match place.open(OFlags::RDONLY) {
                Err(Errno::ACCESS) => {}
                file => return self.give_to(&file?),
            }
        }
        if let Some((uid, gid)) = self.ids() {
            rustix::fs::chownat(&place.folder, &place.name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        let Some(mode) = self.mode.filter(|_| kind != FileType::Symlink) else { return Ok(()) };
        let (folder, name) = (place.folder.as_raw_fd(), CString::new(place.name.as_bytes())?);
        // SAFETY: the folder is open and the name ends with a zero. Only libc can do this without following a link.
        let failed = unsafe { libc::fchmodat(folder, name.as_ptr(), mode as _, libc::AT_SYMLINK_NOFOLLOW) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

#[allow(clippy::useless_conversion, reason = "a mode is narrower on some systems")]
pub fn ownership(stat: &Stat) -> Ownership {
    Ownership { uid: Some(stat.st_uid), gid: Some(stat.st_gid), mode: Some(u32::from(stat.st_mode) & 0o7777) }
}
