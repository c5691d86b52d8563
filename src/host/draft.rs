//! A file's next content. Until it is committed, nobody sees it and the old file is untouched.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::bind_mounts::may_be_mounted;
use super::ownership::{Ownership, ownership};
use super::place::{Aspect, Follow, Place, kind};
use super::process::{refuse_if_stopped, running};
use super::{Host, attributes, journal, selinux};
use crate::base::text::random_hex;
use crate::base::{Context, Result};

pub struct Draft {
    file: File,
    path: PathBuf,
    place: Place,
    wanted: Ownership,
    /// The mode and extended attributes of the finished file.
    mode: u32,
    attributes: attributes::Extended,
    spare_name: OsString,
    stage: Stage,
    /// Whether a file that is new must be on the disk before it gets its name. One that replaces another always is.
    pub syncs_if_new: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// In the right folder without a name, so that even a kill leaves nothing behind.
    Nameless,
    /// Under the spare name.
    Named,
    /// The folder takes no new files, so the content waits in a temporary folder and is then copied over the old.
    Elsewhere,
    Committed,
}

impl Host {
    /// Starts to replace or create a file. What `wanted` leaves open is kept from the old file, as are its extended
    /// attributes.
    pub fn draft(&self, path: &Path, follow: Follow, wanted: Ownership) -> Result<Draft> {
        refuse_if_stopped()?;
        self.refuse_if_read_only()?;
        Draft::open(path, follow, wanted, format!(".natron-{}", random_hex(8)?).into()).context(|| failure(path))
    }

    /// Replaces or creates a file in one step: see [`Host::draft`].
    pub fn write_file(&self, path: &Path, follow: Follow, wanted: Ownership, content: &[u8]) -> Result<()> {
        let mut draft = self.draft(path, follow, wanted)?;
        draft.write_all(content).context(|| failure(path))?;
        draft.commit()
    }

    /// The same, but see [`Draft::commit_as_edit`].
    pub fn rewrite_file(&self, path: &Path, follow: Follow, wanted: Ownership, content: &[u8]) -> Result<()> {
        let mut draft = self.draft(path, follow, wanted)?;
        draft.write_all(content).context(|| failure(path))?;
        draft.commit_as_edit()
    }

    /// Adds to a regular file that exists, in place.
    pub fn append_to_file(&self, path: &Path, follow: Follow, content: &[u8]) -> Result<()> {
        self.note_file(path, follow, Aspect::Whole)?;
        refuse_if_stopped()?;
        let append = || {
            let place = Place::find(path, follow)?;
            if place.stat()?.is_some_and(|old| kind(&old) != FileType::RegularFile) {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut file = File::from(place.open(OFlags::WRONLY | OFlags::APPEND)?);
            reserve(&file, file.metadata()?.len() + content.len() as u64)?;
            file.write_all(content)
        };
        append().context(|| failure(path))
    }

    /// Copies a file's content, and takes its owner and mode where `wanted` has none.
    pub fn copy_file(&self, from: &Path, to: &Path, follow: Follow, wanted: Ownership) -> Result<()> {
        self.draft_copy(from, to, follow, wanted)?.commit()
    }

    pub fn draft_copy(&self, from: &Path, to: &Path, follow: Follow, wanted: Ownership) -> Result<Draft> {
        let mut source = self.open_regular(from)?;
        let like = Ownership::of(&source.metadata().context(|| format!("cannot read {}", from.display()))?);
        let mut draft = self.draft(to, follow, wanted.for_copy_of(like))?;
        io::copy(&mut source, &mut draft.file)
            .context(|| format!("cannot copy {} to {}", from.display(), to.display()))?;
        Ok(draft)
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Draft {
    fn open(path: &Path, follow: Follow, wanted: Ownership, spare_name: OsString) -> io::Result<Self> {
        let place = Place::find(path, follow)?;
        let old = place.stat()?.filter(|old| kind(old) != FileType::Symlink);
        match old.as_ref().map(kind) {
            None | Some(FileType::RegularFile) => {}
            Some(FileType::Directory) => return Err(Errno::ISDIR.into()),
            Some(_) => return Err(io::Error::other("it is not a regular file")),
        }
        let whole = old.as_ref().map_or(wanted, |old| wanted.or(ownership(old)));
        let first_mode = Mode::from_raw_mode(if whole.mode.is_some() { 0o600 } else { 0o666 });
        let (file, stage) = match create(&place, &spare_name, first_mode) {
            Err(Errno::ROFS | Errno::ACCESS | Errno::NOENT) if old.is_some() => {
                (tempfile::tempfile()?, Stage::Elsewhere)
            }
            created => created?,
        };
        let (path, attributes) = (path.to_owned(), Vec::new());
        let mut draft = Self { file, path, place, wanted, mode: 0, attributes, spare_name, stage, syncs_if_new: true };
        if stage == Stage::Elsewhere {
            return Ok(draft);
        }
        Ownership { mode: None, ..whole }.give_to(&draft.file)?;
        if old.is_some() {
            draft.attributes = match draft.place.open(OFlags::RDONLY) {
                Err(Errno::ACCESS) => Vec::new(),
                old => attributes::extended(&old?)?,
            };
            attributes::drop_inherited_acl(&draft.file);
        }
        draft.mode = whole.mode.or(ownership(&rustix::fs::fstat(&draft.file)?).mode).unwrap_or_default();
        draft.dress()?;
        Ok(draft)
    }

    fn dress(&self) -> io::Result<()> {
        attributes::set_extended(&self.file, &self.attributes)?;
        Ownership { mode: Some(self.mode), ..Ownership::default() }.give_to(&self.file)
    }

    /// Puts the content in place: a reader or a crash sees all of the old or all of the new. Only a file that cannot
    /// be renamed over, such as a container's /etc/hosts, is overwritten instead.
    pub fn commit(mut self) -> Result<()> {
        self.note()?;
        self.install().context(|| failure(&self.path))?;
        selinux::restore_contexts(&[&self.place.folder_path.join(&self.place.name)]);
        Ok(())
    }

    /// The file stays the same one to all who know it: it keeps its SELinux context, and is overwritten if it has several
    /// names or a container has mounted it.
    pub fn commit_as_edit(mut self) -> Result<()> {
        let Some(old) = self.place.stat().context(|| failure(&self.path))? else { return self.commit() };
        let is_shared = kind(&old) == FileType::RegularFile && (old.st_nlink > 1 || may_be_mounted(&self.place.name));
        self.note()?;
        if is_shared { self.overwrite() } else { self.install() }.context(|| failure(&self.path))
    }

    /// Has the finished file take these from another.
    pub fn take_attributes_of(&mut self, other: &File) -> Result<()> {
        self.attributes = attributes::portable(other).context(|| failure(&self.path))?;
        Ok(())
    }

    fn note(&self) -> Result<()> {
        refuse_if_stopped()?;
        journal::note_file(&self.place.folder_path.join(&self.place.name), Follow::Folders, Aspect::Whole)
    }

    fn install(&mut self) -> io::Result<()> {
        if self.stage == Stage::Elsewhere {
            return self.overwrite();
        }
        // Writing drops set-id bits and capabilities.
        self.dress()?;
        if self.syncs_if_new || self.place.stat()?.is_some() {
            self.file.sync_all()?;
        }
        let folder = &self.place.folder;
        // A stop waits for this, so that it cannot leave the spare name behind.
        let mut running = running();
        if self.stage == Stage::Nameless {
            rustix::fs::linkat(CWD, own_path(&self.file), folder, &self.spare_name, AtFlags::SYMLINK_FOLLOW)?;
        }
        let renamed = rustix::fs::renameat(folder, &self.spare_name, folder, &self.place.name);
        if renamed.is_err() {
            let _ = rustix::fs::unlinkat(folder, &self.spare_name, AtFlags::empty());
        }
        running.scratch_files.retain(|path| !path.ends_with(&self.spare_name));
        self.stage = Stage::Committed;
        if renamed == Err(Errno::BUSY) { self.overwrite() } else { Ok(renamed?) }
    }

    fn overwrite(&mut self) -> io::Result<()> {
        let mut old = File::from(self.place.open(OFlags::WRONLY)?);
        let (before, length) = (old.metadata()?, self.file.metadata()?.len());
        reserve(&old, length)?;
        self.wanted.give_to(&old)?;
        self.file.rewind()?;
        io::copy(&mut self.file, &mut old)?;
        if before.len() > length {
            old.set_len(length)?;
        }
        self.wanted.or(Ownership::of(&before)).give_to(&old)?;
        // The kernel's own files cannot be synced.
        old.sync_all().or_else(|cause| if cause.kind() == io::ErrorKind::InvalidInput { Ok(()) } else { Err(cause) })
    }
}

fn own_path(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn create(place: &Place, spare_name: &OsString, mode: Mode) -> rustix::io::Result<(File, Stage)> {
    let flags = OFlags::RDWR | OFlags::CLOEXEC;
    #[cfg(target_os = "linux")]
    if let Ok(file) = rustix::fs::openat(&place.folder, ".", flags | OFlags::TMPFILE, mode)
        && Path::new(&own_path(&file)).exists()
    {
        return Ok((file.into(), Stage::Nameless));
    }
    let mut running = running();
    let file = rustix::fs::openat(&place.folder, spare_name, flags | OFlags::CREATE | OFlags::EXCL, mode)?;
    running.scratch_files.push(place.folder_path.join(spare_name));
    Ok((file.into(), Stage::Named))
}

/// Finds out that the disk is full before any of the old content is lost.
#[cfg(target_os = "linux")]
fn reserve(file: &File, length: u64) -> io::Result<()> {
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, length) {
        Err(cause @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(cause.into()),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn reserve(_file: &File, _length: u64) -> io::Result<()> {
    Ok(())
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.stage == Stage::Named {
            let _ = rustix::fs::unlinkat(&self.place.folder, &self.spare_name, AtFlags::empty());
            running().scratch_files.retain(|path| !path.ends_with(&self.spare_name));
        }
    }
}
