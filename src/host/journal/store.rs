//! The folder of journals: finding, opening and expiring them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FlockOperation, flock};
use sha2::{Digest, Sha256};

use super::confirmation;
use super::log::{Extent, Log};
use super::record::{Contents, Entry, Record};
use crate::base::{Context, Error, Result, message};
use crate::host::process::running;
use crate::host::{Host, Observer};

/// Where a journal is kept that must leave no trace.
const TRANSIENT: &str = "/var/tmp/natron-undo-";
const POLL: Duration = Duration::from_millis(20);

pub struct Store {
    pub folder: PathBuf,
    /// Several ids may lead to one machine, and take part in the same job.
    pub id: String,
}

pub struct Limits {
    pub age: Duration,
    pub bytes: u64,
}

pub struct Journal {
    pub path: PathBuf,
    pub contents: Contents,
    pub(super) log: Log,
}

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

fn is_private(folder: &Path) -> bool {
    let own = Observer.own_ids().0;
    folder.symlink_metadata().is_ok_and(|info| info.is_dir() && info.uid() == own && info.mode() & 0o077 == 0)
}

impl Store {
    fn ending(&self) -> String {
        hex::encode(&Sha256::digest(format!("{}\0{}", self.id, self.folder.display()))[..4])
    }

    /// The jids of the runs that will be reverted unless they are confirmed.
    pub fn unconfirmed(&self) -> Vec<String> {
        let (outer, start) = TRANSIENT.rsplit_once('/').unwrap_or_default();
        let transient = Observer.list(outer).into_iter().filter(|name| name.ends_with(&self.ending()));
        let folders = transient.filter(|name| name.starts_with(start)).map(|name| Path::new(outer).join(name));
        let folders = folders.chain([self.folder.clone()]).filter(|folder| is_private(folder));
        folders.flat_map(|folder| confirmation::watched_in(&folder)).collect()
    }

    fn path(&self, jid: &str, is_transient: bool) -> Result<PathBuf> {
        if jid.is_empty() || jid.len() > 100 || !jid.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(Error::invocation(format!("{jid:?} cannot be the jid of an undoable run")));
        }
        let name = format!("{jid}.{}", self.ending());
        Ok(if is_transient { PathBuf::from(format!("{TRANSIENT}{name}")) } else { self.folder.clone() }.join(name))
    }

    /// The newest first.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut names =
            if is_private(&self.folder) { Observer.list(&self.folder.to_string_lossy()) } else { Vec::new() };
        names.retain(|name| name.matches('.').count() == 1);
        let mut paths: Vec<_> = names.iter().map(|name| self.folder.join(name)).collect();
        paths.sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().and_then(|info| info.modified()).ok()));
        paths
    }

    /// That of this id, or else of any.
    pub fn find(&self, jid: &str) -> Result<Option<PathBuf>> {
        let own = [self.path(jid, true)?, self.path(jid, false)?].into_iter();
        let of_jid = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == jid);
        Ok(own.chain(self.paths()).find(|path| of_jid(path) && path.exists() && path.parent().is_some_and(is_private)))
    }

    /// Makes it, unless an earlier function of the job has.
    pub fn begin(&self, host: &Host, (jid, function): (&str, &str), is_transient: bool) -> Result<Journal> {
        host.refuse_if_read_only()?;
        let path = self.path(jid, is_transient)?;
        let folder = path.parent().unwrap_or(&path);
        let make = || {
            folder.parent().map_or(Ok(()), fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            if !is_private(folder) {
                return Err(io::Error::other("its folder is not this user's alone"));
            }
            File::options().create(true).append(true).mode(0o600).open(&path)?;
            File::open(folder)?.sync_all()
        };
        make().context(|| failure(&path))?;
        let mut journal = Journal::open(host, &path)?;
        if journal.contents.has_begun_undoing() {
            return Err(Error::execution(format!("job {jid} has been undone here")).hint("use another jid"));
        }
        if journal.contents.jid.is_empty() {
            journal.write(Record::Run { jid: jid.into(), function: function.into(), time: now() })?;
        }
        Ok(journal)
    }

    /// The newest is kept, and so is any that is in use or awaits its confirmation.
    pub fn expire(&self, host: &Host, limits: &Limits) -> Result<()> {
        host.refuse_if_read_only()?;
        let mut bytes = 0;
        for (index, path) in self.paths().iter().enumerate() {
            let Ok((info, file)) = File::open(path).and_then(|file| Ok((file.metadata()?, file))) else { continue };
            bytes += info.len();
            let is_old = info.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > limits.age));
            if index > 0
                && (is_old || bytes > limits.bytes)
                && !confirmation::is_watched(path)
                && flock(&file, FlockOperation::NonBlockingLockExclusive).is_ok()
            {
                host.stop_awaiting_confirmation(path)?;
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

pub(super) fn failure(path: &Path) -> String {
    format!("cannot write the undo journal {}", path.display())
}

impl Journal {
    /// As far as it is written.
    pub fn read(path: &Path) -> Result<Self> {
        Self::load(path, File::open(path).context(|| format!("cannot read {}", path.display()))?)
    }

    /// To write in. Waits for its run, or an undo, to end.
    pub fn open(host: &Host, path: &Path) -> Result<Self> {
        host.refuse_if_read_only()?;
        let file = File::options().read(true).write(true).open(path).context(|| failure(path))?;
        while flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(rustix::io::Errno::WOULDBLOCK) {
            host.sleep(POLL)?;
        }
        let mut journal = Self::load(path, file)?;
        journal.log.prepare_to_append().context(|| failure(path))?;
        Ok(journal)
    }

    fn load(path: &Path, file: File) -> Result<Self> {
        let mut contents = Contents::default();
        let log = Log::read(file, &mut |bytes, content| {
            let applied = message::read(bytes).ok().and_then(|record| contents.apply(record, content));
            applied.ok_or_else(|| io::Error::other("it has a record that this natron does not know"))
        });
        let log = log.context(|| format!("cannot read the undo journal {}", path.display()));
        Ok(Self { path: path.into(), log: log.map_err(|error| error.hint("to give up its run, remove it"))?, contents })
    }

    /// It outlasts a kill at once, and a power cut after [`Self::sync`].
    pub fn write(&mut self, record: Record) -> Result<()> {
        self.log.append(&message::to_bytes(&record)?).context(|| failure(&self.path))?;
        self.contents.apply(record, Extent::default());
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.log.file.sync_data().context(|| failure(&self.path))
    }

    /// What a regular file held.
    pub fn content(&self, entry: &Entry) -> Result<impl Read + '_> {
        self.log.content(entry.content).context(|| format!("cannot read {}", self.path.display()))
    }

    fn transient_folder(&self) -> Option<&Path> {
        self.path.parent().filter(|folder| folder.to_string_lossy().starts_with(TRANSIENT))
    }

    /// Has one that must leave no trace removed when the job ends, or is stopped.
    pub fn release(&self) {
        running().scratch_files.extend(self.transient_folder().map(Path::to_owned));
    }
}
