//! Files, folders and links as entries of a folder: what they are, whose they are, and making and removing them.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::ownership::Ownership;
use super::place::{Aspect, Follow, Place, kind};
use super::process::{refuse_if_stopped, running};
use super::{Host, Observer, selinux};
use crate::base::text::random_hex;
use crate::base::{Context, Result};

/// How deeply folders may nest in a tree that is removed.
const MAX_DEPTH: u32 = 900;

impl Observer {
    /// `None` if there is nothing at the path, or if a link that is to be followed leads nowhere.
    pub fn info(&self, path: &Path, follow: bool) -> Result<Option<Metadata>> {
        match if follow { fs::metadata(path) } else { fs::symlink_metadata(path) } {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(cause) if cause.raw_os_error() == Some(libc::ELOOP) => Ok(None),
            info => info.map(Some).context(|| format!("cannot examine {}", path.display())),
        }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    /// `None` if it is no link.
    pub fn link_target(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    /// The path without links, as far as it exists.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        fn resolve(path: &Path, links_left: u32) -> PathBuf {
            path.canonicalize().unwrap_or_else(|_| {
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return path.to_owned() };
                let folder = resolve(folder, links_left);
                match fs::read_link(folder.join(name)) {
                    Ok(target) if links_left > 0 => resolve(&folder.join(target), links_left - 1),
                    _ => folder.join(name),
                }
            })
        }
        resolve(path, 8)
    }

    /// `rights` is a sum of 4 to read, 2 to write and 1 to run.
    pub fn has_rights(&self, path: &Path, rights: u8) -> bool {
        rustix::fs::access(path, rustix::fs::Access::from_bits_retain(rights.into())).is_ok()
    }

    /// Fails if a change to the path would pass through a planted link. Ask before showing such a file's content.
    pub fn refuse_planted(&self, path: &Path, follow: Follow) -> Result<()> {
        match Place::find(path, follow) {
            Err(cause) if cause.raw_os_error().is_none() => Err(cause).context(|| path.display().to_string()),
            _ => Ok(()),
        }
    }

    /// Opens a file to read. A pipe or a device, which might never end, is refused.
    pub fn open_regular(&self, path: &Path) -> Result<File> {
        let open = || {
            let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
            if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
        };
        open().context(|| format!("cannot read {}", path.display()))
    }

    /// What a folder holds, sorted. Links are described, not followed.
    pub fn children(&self, folder: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
        let list = || -> io::Result<_> {
            let mut all = Vec::new();
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                match entry.metadata() {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    info => all.push((entry.path(), info?)),
                }
            }
            all.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
            Ok(all)
        };
        list().context(|| format!("cannot list {}", folder.display()))
    }
}

impl Host {
    pub fn set_ownership(&self, path: &Path, follow: Follow, wanted: Ownership) -> Result<()> {
        self.note_file(path, follow, Aspect::Attributes)?;
        let given = Place::find(path, follow).and_then(|place| wanted.give_at(&place));
        given.context(|| format!("cannot set the owner and mode of {}", path.display()))
    }

    /// Makes a folder and those above it that are missing, each with `wanted`.
    pub fn make_folders(&self, path: &Path, follow: Follow, wanted: Ownership) -> Result<()> {
        self.refuse_if_read_only()?;
        let missing: Vec<_> = path.ancestors().take_while(|path| *path != Path::new("") && !path.is_dir()).collect();
        for path in missing.into_iter().rev() {
            self.note_file(path, follow, Aspect::Whole)?;
            let make = || {
                let place = Place::find(path, follow)?;
                let first_mode = Mode::from_raw_mode(if wanted.mode.is_some() { 0o700 } else { 0o777 });
                match rustix::fs::mkdirat(&place.folder, &place.name, first_mode) {
                    Err(Errno::EXIST) if path.is_dir() => return Ok(()),
                    made => made?,
                }
                wanted.give_to(&place.open(OFlags::RDONLY | OFlags::DIRECTORY)?)
            };
            make().context(|| format!("cannot make the directory {}", path.display()))?;
            selinux::restore_contexts(&[path]);
        }
        Ok(())
    }

    /// Makes a symbolic link, which takes the place of any file or link there in one step.
    pub fn make_link(&self, path: &Path, target: &Path, wanted: Ownership) -> Result<()> {
        self.note_file(path, Follow::Folders, Aspect::Whole)?;
        let spare_name = format!(".natron-{}", random_hex(8)?);
        let make = || {
            let mut place = Place::find(path, Follow::Folders)?;
            let name = std::mem::replace(&mut place.name, spare_name.into());
            let _no_stop_meanwhile = running();
            rustix::fs::symlinkat(target, &place.folder, &place.name)?;
            let rename = |()| Ok(rustix::fs::renameat(&place.folder, &place.name, &place.folder, &name)?);
            wanted.give_at(&place).and_then(rename).inspect_err(|_| {
                let _ = rustix::fs::unlinkat(&place.folder, &place.name, AtFlags::empty());
            })
        };
        make().context(|| format!("cannot make the link {}", path.display()))?;
        selinux::restore_contexts(&[path]);
        Ok(())
    }

    pub fn make_hard_link(&self, path: &Path, target: &Path) -> Result<()> {
        // What is written under the new name changes the target too.
        [target, path].into_iter().try_for_each(|name| self.note_file(name, Follow::Folders, Aspect::Whole))?;
        let make = || -> io::Result<()> {
            let (from, to) = (Place::find(target, Follow::Folders)?, Place::find(path, Follow::Folders)?);
            Ok(rustix::fs::linkat(&from.folder, &from.name, &to.folder, &to.name, AtFlags::empty())?)
        };
        make().context(|| format!("cannot make the link {}", path.display()))
    }

    /// `false`, with nothing done, if the two are on different file systems.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<bool> {
        self.note_copy(from, to)?;
        self.note_tree(from, Follow::Folders, Aspect::Whole)?;
        let rename = || -> io::Result<bool> {
            let (from, to) = (Place::find(from, Follow::Folders)?, Place::find(to, Follow::Folders)?);
            match rustix::fs::renameat(&from.folder, &from.name, &to.folder, &to.name) {
                Err(Errno::XDEV) => Ok(false),
                renamed => Ok(renamed.map(|()| true)?),
            }
        };
        rename().context(|| format!("cannot rename {} to {}", from.display(), to.display()))
    }

    /// Removes a file, a link or a whole folder, but never `/` under any name. `false` if there was nothing.
    pub fn remove(&self, path: &Path) -> Result<bool> {
        self.note_tree(path, Follow::Folders, Aspect::Whole)?;
        refuse_if_stopped()?;
        let remove = || -> io::Result<bool> {
            let place = match Place::find(path, Follow::Folders) {
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Ok(false);
                }
                place => place?,
            };
            if place.name == "." {
                return Err(io::Error::other("the path does not end in a name"));
            }
            remove_at(place.folder.as_fd(), &place.name, &rustix::fs::stat("/")?, 0)
        };
        remove().context(|| format!("Could not remove '{}'", path.display()))
    }

    pub fn remove_empty_folder(&self, path: &Path) -> io::Result<()> {
        self.refuse_if_read_only().map_err(io::Error::other)?;
        if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
            self.note_file(path, Follow::Folders, Aspect::Whole).map_err(io::Error::other)?;
        }
        let place = Place::find(path, Follow::Folders)?;
        Ok(rustix::fs::unlinkat(&place.folder, &place.name, AtFlags::REMOVEDIR)?)
    }

    /// Sets the times of last access and change, as seconds and nanoseconds since 1970. `None` is now.
    pub fn set_times(&self, path: &Path, follow: Follow, times: [Option<(i64, i64)>; 2]) -> Result<()> {
        self.note_file(path, follow, Aspect::Times)?;
        let [last_access, last_modification] = times.map(|time| match time {
            Some((tv_sec, nanoseconds)) => Timespec { tv_sec, tv_nsec: nanoseconds as _ },
            None => Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW },
        });
        let set = |place: Place| {
            let times = Timestamps { last_access, last_modification };
            Ok(rustix::fs::utimensat(&place.folder, &place.name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
        };
        Place::find(path, follow).and_then(set).context(|| format!("cannot set the times of {}", path.display()))
    }
}

fn remove_at(folder: BorrowedFd, name: &OsStr, root: &rustix::fs::Stat, depth: u32) -> io::Result<bool> {
    let stat = match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => return Ok(false),
        stat => stat?,
    };
    if kind(&stat) != FileType::Directory {
        rustix::fs::unlinkat(folder, name, AtFlags::empty())?;
        return Ok(true);
    }
    if (stat.st_dev, stat.st_ino) == (root.st_dev, root.st_ino) {
        return Err(io::Error::other("the root directory is mounted there"));
    }
    if depth == MAX_DEPTH {
        return Err(io::Error::other(format!("its directories nest more than {MAX_DEPTH} deep")));
    }
    match rustix::fs::unlinkat(folder, name, AtFlags::REMOVEDIR) {
        Ok(()) => return Ok(true),
        // It could be emptied but not removed, and what it shows may be another folder's.
        Err(Errno::BUSY) => return Err(io::Error::other(format!("a file system is mounted on {}", name.display()))),
        Err(_) => {}
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let inside = rustix::fs::openat(folder, name, flags, Mode::empty())?;
    let names = Dir::read_from(&inside)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec()));
    for name in names.collect::<io::Result<Vec<_>>>()?.iter().filter(|name| !matches!(&name[..], b"." | b"..")) {
        remove_at(inside.as_fd(), OsStr::from_bytes(name), root, depth + 1)?;
    }
    rustix::fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?;
    Ok(true)
}
