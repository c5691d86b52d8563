//! Reading, replacing and scratch files.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind::NotFound;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{Access, FlockOperation, StatVfsMountFlags};

use super::process::{Command, refuse_if_stopped, running};
use super::{Host, Observer};
use crate::base::{Context, Error, Result, text};

impl Observer {
    /// The text of a file that describes the system; `None` if it cannot be read.
    pub fn peek(&self, path: impl AsRef<Path>) -> Option<String> {
        fs::read(path).ok().map(text::lossy)
    }

    /// A file's bytes; `None` if there is no such file.
    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match fs::read(path) {
            Err(cause) if cause.kind() == NotFound => Ok(None),
            read => read.map(Some).context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The text of a file that a person wrote; `None` if there is no such file.
    pub fn read_text(&self, path: &Path) -> Result<Option<String>> {
        if self.exists(path) { text::read_file(path).map(Some) } else { Ok(None) }
    }

    /// The names in a folder that describes the system, sorted; none if it cannot be read.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().exists()
    }

    /// The path with its links resolved, if it exists.
    pub fn resolved(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        path.is_dir()
    }

    pub fn is_readable(&self, path: &Path) -> bool {
        rustix::fs::access(path, Access::READ_OK).is_ok()
    }

    pub fn is_executable(&self, path: &Path) -> bool {
        path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
    }
}

impl Host {
    /// Rewrites a text file, or makes it and its folder. Runs that do so at once take turns, and a reader or a
    /// crash sees the old text or the new. The file keeps its mode and owner, and a link to it stays a link.
    pub fn edit(&self, path: &Path, change: &mut dyn FnMut(&str) -> Result<String>) -> Result<()> {
        let path = &self.resolved(path);
        self.note_with_folders(path)?;
        let failure = || format!("cannot write {}", path.display());
        let folder = path.parent().unwrap_or(Path::new("/"));
        let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).context(failure)?;
        // Some network file systems have no locks; the write is still atomic there.
        let _ = rustix::fs::flock(&lock, FlockOperation::LockExclusive);
        let text = change(&self.read_text(path)?.unwrap_or_default())?;
        replace(path, folder, text.as_bytes(), 0o644).and_then(|()| lock.sync_all()).context(failure)
    }

    /// The same for a file that only its owner may read. `change` reads it, and gives its new content and an answer.
    pub fn edit_private<T>(&self, path: &Path, change: impl FnOnce() -> Result<(Vec<u8>, T)>) -> Result<T> {
        self.note_with_folders(path)?;
        let failure = || format!("cannot write {}", path.display());
        let folder = path.parent().unwrap_or(Path::new("/"));
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let lock = made.and_then(|()| File::open(folder)).context(failure)?;
        let _ = rustix::fs::flock(&lock, FlockOperation::LockExclusive);
        let (content, answer) = change()?;
        replace(path, folder, &content, 0o600).and_then(|()| lock.sync_all()).context(failure).map(|()| answer)
    }

    /// A new, empty, private file in `folder`, or in the usual one for temporary files.
    pub fn scratch_path(&self, folder: Option<&Path>, suffix: &str) -> Result<Scratch> {
        self.refuse_if_read_only()?;
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        let mut running = running();
        refuse_if_stopped()?;
        let path =
            write_private(&folder, b"", suffix, None).context(|| format!("cannot write in {}", folder.display()))?;
        running.scratch_files.push(path.clone());
        Ok(Scratch { path, can_run: false })
    }

    /// Writes a file that only `owner` can read and run. It goes into `preferred` or a usual temporary folder, if
    /// possible into one where programs may run.
    pub fn scratch_file(
        &self,
        content: &[u8],
        suffix: &str,
        preferred: Option<&Path>,
        owner: Option<u32>,
    ) -> Result<Scratch> {
        self.refuse_if_read_only()?;
        // Another user could not enter our own TMPDIR.
        let own = self.variable("TMPDIR").filter(|_| owner.is_none()).map(PathBuf::from);
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
        let mut folders: Vec<_> = preferred.map(Path::to_owned).into_iter().chain(own).chain(usual).collect();
        folders.sort_by_key(|folder| is_noexec(folder));
        let mut running = running();
        refuse_if_stopped()?;
        let mut failures = Vec::new();
        for folder in folders {
            match write_private(&folder, content, suffix, owner) {
                Ok(path) => {
                    running.scratch_files.push(path.clone());
                    return Ok(Scratch { path, can_run: !is_noexec(&folder) });
                }
                Err(cause) => failures.push(format!("{}: {}", folder.display(), text::os_error(&cause))),
            }
        }
        Err(Error::execution(format!("cannot write a temporary file ({})", failures.join("; "))))
    }
}

fn replace(path: &Path, folder: &Path, content: &[u8], mode_if_new: u32) -> std::io::Result<()> {
    // A stop waits for this, so that it cannot leave the new file behind.
    let _no_stop = running();
    let old = fs::metadata(path).ok();
    let mode = if old.is_some() { 0o600 } else { mode_if_new };
    let mut new =
        tempfile::Builder::new().prefix(".natron-").permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    if let Some(old) = old {
        fchown(&new, Some(old.uid()), Some(old.gid()))?;
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(content)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

#[cfg(target_os = "linux")]
fn is_noexec(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

#[cfg(not(target_os = "linux"))]
fn is_noexec(_folder: &Path) -> bool {
    false
}

fn write_private(folder: &Path, content: &[u8], suffix: &str, owner: Option<u32>) -> std::io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("natron-").suffix(suffix).tempfile_in(folder)?;
    file.as_file_mut().write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(0o500))?;
    fchown(&file, owner, None)?;
    Ok(file.keep()?.1)
}

/// A folder that is removed, with all in it, when this is dropped or the job is stopped.
pub struct ScratchFolder(PathBuf);

impl ScratchFolder {
    /// In the usual place for temporary files, unless `may_be_large`: /tmp is often memory.
    pub fn new(may_be_large: bool) -> Result<Self> {
        let mut running = running();
        refuse_if_stopped()?;
        let private = Permissions::from_mode(0o700);
        let make = |parent| tempfile::Builder::new().prefix("natron-").permissions(private.clone()).tempdir_in(parent);
        let on_disk = may_be_large.then(|| make(PathBuf::from("/var/tmp")).ok()).flatten();
        let made = on_disk.map_or_else(|| make(std::env::temp_dir()), Ok);
        let path = made.context(|| "cannot make a temporary folder")?.keep();
        running.scratch_files.push(path.clone());
        Ok(Self(path))
    }

    /// The one that lasts until the job's end.
    pub fn of_job() -> Result<PathBuf> {
        static FOLDER: Mutex<Option<ScratchFolder>> = Mutex::new(None);
        let mut folder = FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
        let current = folder.take().filter(|folder| running().scratch_files.contains(&folder.0));
        Ok(folder.insert(current.map_or_else(|| Self::new(true), Ok)?).0.clone())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        let files = &mut running().scratch_files;
        if let Some(index) = files.iter().position(|path| *path == self.0) {
            let _ = fs::remove_dir_all(files.swap_remove(index));
        }
    }
}

/// A file that is removed when this is dropped, or when the job is stopped.
pub struct Scratch {
    pub path: PathBuf,
    /// `false` on a file system that is mounted noexec.
    pub can_run: bool,
}

impl Scratch {
    /// A file in a temporary folder that only `owner` can read. A check may need one, such as a key for git.
    pub fn private(content: &[u8], owner: Option<u32>) -> Result<Self> {
        Host::FOR_QUERIES.scratch_file(content, "", None, owner)
    }

    /// Keeps the file, beyond the job's end, for as long as a process lives.
    pub fn keep_for(self, host: &Host, pid: i32) -> Result<()> {
        const WATCH: &str = r#"while kill -0 "$1"; do sleep 1; done; rm -f -- "$2""#;
        let mut watcher =
            Command { cwd: Some("/".into()), ..Command::new(["/bin/sh", "-c", WATCH, "sh", &pid.to_string()]) };
        watcher.argv.push(self.path.clone().into());
        host.start_detached(&watcher)?;
        self.release();
        Ok(())
    }

    /// Whether the file was still ours to remove.
    fn release(&self) -> bool {
        let files = &mut running().scratch_files;
        files.iter().position(|path| *path == self.path).map(|index| files.swap_remove(index)).is_some()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.release() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
