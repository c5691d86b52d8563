//! Writes an archive's members. Each goes into a folder that is held open and known to lie inside the destination,
//! under a spare name first, so that no link is written through and no file is seen half written.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps};

use super::{Archive, Kind, Member};
use crate::base::text::random_hex;
use crate::base::{Context, Result};
use crate::host::place::Place;
use crate::host::process::running;
use crate::host::{Aspect, Follow, Host, Observer, Ownership};

/// What to take over from the archive.
#[derive(Clone, Copy)]
pub struct Unpacking {
    /// It takes root.
    pub owners: bool,
    /// Go by the owners' ids, not their names.
    pub numeric: bool,
    pub modes: bool,
    /// Bits to take from those modes.
    pub mask: u32,
    pub times: bool,
    /// If false, what is there already stays.
    pub overwrite: bool,
}

impl Default for Unpacking {
    fn default() -> Self {
        Self { owners: true, numeric: false, modes: true, mask: 0, times: true, overwrite: true }
    }
}

struct Destination {
    /// Without links.
    root: PathBuf,
    how: Unpacking,
    spare_name: String,
    /// Users' ids by name, then groups'.
    ids: [HashMap<String, Option<u32>>; 2],
}

impl Host {
    /// Extracts into a folder that exists. `done` gets each member as it lands.
    pub fn unpack(&self, archive: &Archive, folder: &Path, how: Unpacking, done: &mut Vec<Member>) -> Result<()> {
        self.refuse_if_read_only()?;
        let root =
            Place::find(&folder.join("_"), Follow::Folders).context(|| format!("cannot enter {}", folder.display()))?;
        let how = Unpacking { owners: how.owners && self.own_ids().0 == 0, ..how };
        let spare_name = format!(".natron-{}", random_hex(8)?);
        let mut destination = Destination { root: plain(&root.folder_path), how, spare_name, ids: Default::default() };
        let failure = |member: &Member| format!("cannot extract {}", folder.join(&member.path).display());
        let unpacked = archive.each(&mut |member, content| {
            let path = folder.join(&member.path);
            match member.kind == Kind::Folder && path.is_dir() {
                true => self.note_file(&path, Follow::Trusted, Aspect::Attributes)?,
                false => self.note_with_folders(&path)?,
            }
            destination.write(&member, content).context(|| failure(&member))?;
            done.push(member);
            Ok(())
        });
        // Last, and from the inside out: a folder's mode may close it, and filling it changes its time.
        let mut folders: Vec<_> = done.iter().filter(|member| member.kind == Kind::Folder).collect();
        folders.sort_by(|a, b| b.path.cmp(&a.path));
        let finished = folders.into_iter().try_for_each(|member| {
            destination
                .enter(&member.path, 0o777)
                .and_then(|it| destination.dress(member, &it))
                .context(|| failure(member))
        });
        let paths: Vec<_> = done.iter().map(|member| folder.join(&member.path)).collect();
        crate::host::selinux::restore_contexts(&Vec::from_iter(paths.iter().map(PathBuf::as_path)));
        unpacked.and(finished)
    }
}

/// Resolves the `..` of a path that has no links.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for step in path.components() {
        if step == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(step);
        }
    }
    plain
}

impl Destination {
    /// Opens a folder, as its own `.`, and makes it if need be. Links on the way must end inside the destination.
    fn enter(&self, folder: &Path, mode: u32) -> io::Result<Place> {
        let find = || Place::find(&self.root.join(folder).join("_"), Follow::Folders);
        let place = match (find(), folder.parent().zip(folder.file_name())) {
            (Err(cause), Some((above, name))) if cause.kind() == ErrorKind::NotFound => {
                rustix::fs::mkdirat(&self.enter(above, 0o777)?.folder, name, Mode::from_raw_mode(mode as _))?;
                find()?
            }
            (found, _) => found?,
        };
        if !plain(&place.folder_path).starts_with(&self.root) {
            return Err(io::Error::other(format!("a link on the way leads out of {}", self.root.display())));
        }
        Ok(Place { name: ".".into(), ..place })
    }

    fn place(&self, path: &Path) -> io::Result<Place> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::NotFound)?;
        Ok(Place { name: name.into(), ..self.enter(folder, 0o777)? })
    }

    fn write(&mut self, member: &Member, content: &mut dyn Read) -> io::Result<()> {
        // Nobody gets in before the member's own mode says so.
        let first_mode = if self.how.modes && member.mode.is_some() { 0o700 } else { 0o777 };
        if member.kind == Kind::Folder {
            return self.enter(&member.path, first_mode).map(drop);
        }
        let mut place = self.place(&member.path)?;
        if !self.how.overwrite && place.stat()?.is_some() {
            return Ok(());
        }
        let name = std::mem::replace(&mut place.name, (&self.spare_name).into());
        let spare_path = place.folder_path.join(&place.name);
        running().scratch_files.push(spare_path.clone());
        let written = self
            .create(member, &place, Mode::from_raw_mode((first_mode & 0o666) as _), content)
            .and_then(|()| Ok(rustix::fs::renameat(&place.folder, &place.name, &place.folder, &name)?));
        // Renaming a hard link onto its own file leaves both names.
        if written.is_err() || matches!(member.kind, Kind::HardLink(_)) {
            let _ = rustix::fs::unlinkat(&place.folder, &place.name, AtFlags::empty());
        }
        running().scratch_files.retain(|path| *path != spare_path);
        written
    }

    fn create(&mut self, member: &Member, place: &Place, mode: Mode, content: &mut dyn Read) -> io::Result<()> {
        let (folder, name) = (&place.folder, &place.name);
        match &member.kind {
            Kind::HardLink(target) => {
                let target = self.place(target)?;
                return Ok(rustix::fs::linkat(&target.folder, &target.name, folder, name, AtFlags::empty())?);
            }
            Kind::Link(target) => rustix::fs::symlinkat(target, folder, name)?,
            #[cfg(target_os = "linux")]
            Kind::Special(kind, major, minor) => {
                rustix::fs::mknodat(folder, name, *kind, mode, rustix::fs::makedev(*major, *minor))?;
            }
            Kind::File => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(rustix::fs::openat(folder, name, flags, mode)?);
                io::copy(content, &mut file)?;
                // Through the open file, since the folder's owner could swap the name meanwhile.
                self.ownership(member).give_to(&file)?;
                return self.set_time(member, place);
            }
            _ => return Err(ErrorKind::Unsupported.into()),
        }
        self.dress(member, place)
    }

    fn ownership(&mut self, member: &Member) -> Ownership {
        let how = self.how;
        let mut id = |which: usize, (name, number): &(String, u32)| {
            let look_up = || match which {
                _ if how.numeric || name.is_empty() => None,
                0 => Observer.user(name).map(|user| user.uid),
                _ => Observer.group(name).map(|group| group.gid),
            };
            self.ids[which].entry(name.clone()).or_insert_with(look_up).unwrap_or(*number)
        };
        let origin = member.origin.as_ref().filter(|_| how.owners);
        let (uid, gid) = origin.map(|origin| (id(0, &origin.user), id(1, &origin.group))).unzip();
        Ownership { uid, gid, mode: member.mode.filter(|_| how.modes).map(|mode| mode & !how.mask) }
    }

    fn dress(&mut self, member: &Member, place: &Place) -> io::Result<()> {
        self.set_time(member, place)?;
        self.ownership(member).give_at(place)
    }

    fn set_time(&self, member: &Member, place: &Place) -> io::Result<()> {
        let Some(origin) = member.origin.as_ref().filter(|_| self.how.times) else { return Ok(()) };
        let time = Timespec { tv_sec: origin.modified, tv_nsec: 0 };
        let times = Timestamps { last_access: time, last_modification: time };
        Ok(rustix::fs::utimensat(&place.folder, &place.name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}
