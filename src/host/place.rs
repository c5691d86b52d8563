//! Finds a path's folder step by step and holds it open, so that no other user's link can redirect a change.

use std::ffi::{OsStr, OsString};
use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// The kernel's own limit.
const MAX_LINKS: u32 = 40;

#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::RDONLY;

/// Which links a change may pass through. A *planted* link is one that another user could have made, and that leads
/// to something that is not theirs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Follow {
    /// Those among the path's folders, unless planted. A link at its end is itself the subject.
    Folders,
    /// Also one at its end, unless planted.
    Trusted,
    Any,
}

impl Follow {
    /// From a `follow_symlinks` argument that is true unless given.
    pub fn from_argument(follow_symlinks: Option<bool>) -> Self {
        follow_symlinks.map_or(Self::Trusted, |follow| if follow { Self::Any } else { Self::Folders })
    }

    pub fn reaches_target(self) -> bool {
        self != Self::Folders
    }
}

/// What a change touches. Less than the whole spares the undo journal a copy of the content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Whole,
    /// Owner, mode, extended attributes and flags.
    Attributes,
    Times,
}

/// A name in an open folder. It may not exist.
pub struct Place {
    pub folder: OwnedFd,
    pub name: OsString,
    /// The folder's path, without links.
    pub folder_path: PathBuf,
}

pub(super) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

impl Place {
    pub fn find(path: &Path, follow: Follow) -> Result<Self> {
        if path.as_os_str().is_empty() {
            return Err(Errno::NOENT.into());
        }
        let start = if path.is_absolute() { "/" } else { "." };
        let start = Self { folder: enter(CWD, start.as_ref())?, name: ".".into(), folder_path: PathBuf::new() };
        start.descend(path, follow, &mut 0)
    }

    /// `None` if one of the folders of this absolute path is missing, or is no folder.
    pub fn find_without_links(path: &Path) -> Result<Option<Self>> {
        let mut place = Self { folder: enter(CWD, "/".as_ref())?, name: ".".into(), folder_path: "/".into() };
        for step in path.components().filter(|step| *step != Component::RootDir) {
            match if place.name == "." { Ok(()) } else { place.step_in() } {
                Err(cause) if matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) => {
                    return Ok(None);
                }
                entered => entered?,
            }
            place.name = step.as_os_str().into();
        }
        Ok(Some(place))
    }

    pub fn stat(&self) -> Result<Option<Stat>> {
        match rustix::fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Never follows a link, and never waits for a pipe's other end.
    pub fn open(&self, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        rustix::fs::openat(&self.folder, &self.name, flags, Mode::empty())
    }

    fn descend(mut self, path: &Path, follow: Follow, links: &mut u32) -> Result<Self> {
        let on_the_way = if follow == Follow::Any { Follow::Any } else { Follow::Trusted };
        for step in path.components().filter(|step| *step != Component::CurDir) {
            if self.name != "." {
                self = self.through_link(on_the_way, links)?;
                self.step_in()?;
            }
            self.name = step.as_os_str().into();
            if !matches!(step, Component::Normal(_)) {
                self.step_in()?;
            }
        }
        if follow.reaches_target() { self.through_link(follow, links) } else { Ok(self) }
    }

    fn step_in(&mut self) -> Result<()> {
        self.folder = enter(&self.folder, &self.name)?;
        self.folder_path.push(std::mem::replace(&mut self.name, ".".into()));
        Ok(())
    }

    fn through_link(mut self, follow: Follow, links: &mut u32) -> Result<Self> {
        let Some(link) = self.stat()?.filter(|stat| kind(stat) == FileType::Symlink) else { return Ok(self) };
        *links += 1;
        if *links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        let target = rustix::fs::readlinkat(&self.folder, &self.name, Vec::new())?;
        if self.stat()?.is_none_or(|now| (now.st_ino, now.st_uid) != (link.st_ino, link.st_uid)) {
            return Err(Errno::AGAIN.into());
        }
        let folder = rustix::fs::fstat(&self.folder)?;
        let is_ours = |uid| uid == 0 || uid == rustix::process::geteuid().as_raw();
        let is_safe =
            follow == Follow::Any || is_ours(link.st_uid) || (is_ours(folder.st_uid) && folder.st_mode & 0o022 == 0);
        let path = self.folder_path.join(std::mem::replace(&mut self.name, ".".into()));
        let end = self.descend(Path::new(OsStr::from_bytes(target.as_bytes())), follow, links)?;
        if is_safe || end.stat()?.map_or_else(|| rustix::fs::fstat(&end.folder), Ok)?.st_uid == link.st_uid {
            return Ok(end);
        }
        let why = format!(
            "the link {} belongs to user {} but leads to what is not theirs; name the real path, or give the link to root",
            path.display(),
            link.st_uid
        );
        Err(Error::new(ErrorKind::PermissionDenied, why))
    }
}

fn enter(folder: impl AsFd, name: &OsStr) -> Result<OwnedFd> {
    let flags = SEARCH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?)
}
