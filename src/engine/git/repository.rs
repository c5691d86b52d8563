//! One remote's copy in the cache. Beside git's own folder it has `refs`, which a finished fetch writes, and the
//! `listings` of commits and the `blobs` that have been needed.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::login::Login;
use crate::base::{Context, Error, Result, text};
use crate::host::process::Command;
use crate::host::{Host, Observer};

/// The number is the version of the layout.
const FOLDER: &str = "natron/git-1";
const TIMEOUT: Duration = Duration::from_secs(600);
/// Listings and blobs are made again when they are needed.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const FETCHES_AT_ONCE: usize = 8;
pub(super) const BRANCHES: &str = "refs/remotes/origin/";
pub(super) const TAGS: &str = "refs/tags/";

/// How this process's fetch of each repository went.
static FETCHED: Mutex<BTreeMap<PathBuf, Arc<OnceLock<Result<()>>>>> = Mutex::new(BTreeMap::new());

/// Each ref's commit.
pub type Refs = BTreeMap<String, String>;

#[derive(Debug)]
pub struct Repository {
    pub login: Login,
    refspecs: Vec<String>,
    folder: PathBuf,
    /// The file and line that name it.
    place: String,
    /// Whether the last copy will do while the remote cannot be reached.
    allows_stale: bool,
}

/// Has `fetch` run for each, several at a time.
pub fn fetch_all<'a>(all: impl Iterator<Item = &'a Repository>, fetch: fn(&Repository) -> Result<()>) -> Result<()> {
    let all: BTreeMap<_, _> = all.map(|repository| (&repository.folder, repository)).collect();
    let waiting = Mutex::new(all.values());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next).map(|repository| fetch(repository)).fold(Ok(()), Result::and);
    std::thread::scope(|threads| {
        let others: Vec<_> = (1..all.len().min(FETCHES_AT_ONCE)).map(|_| threads.spawn(work)).collect();
        let joined =
            others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| Err(Error::of_panic(&*panic))));
        joined.fold(work(), Result::and)
    })
}

/// Those of a git that was killed. No other runs here while natron's own lock is held.
fn remove_locks(folder: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|it| it == "lock") {
            _ = fs::remove_file(path);
        } else if path.is_dir() && !path.ends_with("repository/objects") {
            remove_locks(&path);
        }
    }
}

impl Repository {
    pub(super) fn new(
        login: Login,
        mut refspecs: Vec<String>,
        cache: &Path,
        place: String,
        allows_stale: bool,
    ) -> Self {
        if refspecs.is_empty() {
            refspecs = vec![format!("+refs/heads/*:{BRANCHES}*"), format!("+{TAGS}*:{TAGS}*")];
        }
        let name = hex::encode(&Sha256::digest(format!("{}\0{refspecs:?}", login.url))[..12]);
        let folder = std::path::absolute(cache).unwrap_or_else(|_| cache.into()).join(FOLDER).join(name);
        Self { login, refspecs, folder, place, allows_stale }
    }

    /// An error that names the remote.
    pub(super) fn fault(&self, complaint: impl std::fmt::Display) -> Error {
        Error::execution(format!("{}: the git remote {} {complaint}", self.place, self.login.url))
    }

    pub fn has_copy(&self) -> bool {
        self.folder.join("refs").is_file()
    }

    /// Fetches it, unless this process has tried.
    pub fn fetch_once(&self) -> Result<()> {
        let cell =
            FETCHED.lock().unwrap_or_else(PoisonError::into_inner).entry(self.folder.clone()).or_default().clone();
        let falls_back = || self.allows_stale && self.has_copy();
        let warn = |error: &Error| falls_back().then(|| log::warn!("{}; its last copy is used", error.message));
        let fetched = cell.get_or_init(|| self.fetch().inspect_err(|error| _ = warn(error)));
        fetched.clone().or_else(|error| if falls_back() { Ok(()) } else { Err(error) })
    }

    pub fn fetch(&self) -> Result<()> {
        let writing = || format!("cannot write in {}", self.folder.display());
        for part in ["listings", "blobs"] {
            DirBuilder::new().recursive(true).mode(0o700).create(self.folder.join(part)).context(writing)?;
        }
        let _turn =
            File::create(self.folder.join("lock")).and_then(|file| file.lock().map(|()| file)).context(writing)?;
        if !self.has_copy() || !self.folder.join("repository/HEAD").is_file() {
            self.run(self.git()?, &["init", "--quiet", "--bare", "--template="])?;
        }
        remove_locks(&self.folder.join("repository"));
        let mut git = self.git()?;
        let _asker = self.login.prepare(&mut git)?;
        let words = ["-c", "gc.autoDetach=false", "fetch", "--quiet", "--prune", "--no-tags", "--", &self.login.url];
        let words: Vec<_> = words.into_iter().chain(self.refspecs.iter().map(String::as_str)).collect();
        self.run(git, &words).map_err(|error| {
            let cure = "mend its address or login; with `git_allow_stale: True` the copy from the last fetch is used";
            self.fault(format_args!("cannot be fetched: {}", error.message)).hint(cure)
        })?;
        let refs = self.run(self.git()?, &["for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"])?;
        if fs::read(self.folder.join("refs")).ok().as_ref() != Some(&refs) {
            self.store("refs", &refs)?;
            self.remove_old();
        }
        let done = Arc::new(OnceLock::from(Ok(())));
        FETCHED.lock().unwrap_or_else(PoisonError::into_inner).insert(self.folder.clone(), done);
        Ok(())
    }

    fn remove_old(&self) {
        let entries = ["listings", "blobs"].into_iter().flat_map(|part| fs::read_dir(self.folder.join(part))).flatten();
        let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        entries
            .flatten()
            .filter(|entry| age(entry) > Some(KEPT_FOR))
            .for_each(|entry| _ = fs::remove_file(entry.path()));
    }

    /// As they were last fetched.
    pub fn refs(&self) -> Result<Refs> {
        let listed = text::lossy(Observer.read(&self.folder.join("refs"))?.unwrap_or_default());
        let entry = |line: &str| {
            line.trim_end().split_once(' ').map(|(name, ids)| (name.into(), ids.rsplit(' ').take(1).collect()))
        };
        Ok(listed.lines().filter_map(entry).collect())
    }

    /// The commit whose id starts so.
    pub(super) fn commit(&self, start: &str) -> Option<String> {
        let is_id = start.len() >= 7 && start.chars().all(|c| c.is_ascii_hexdigit());
        let wanted = is_id.then(|| format!("{start}^{{commit}}"))?;
        Some(
            text::lossy(self.run(self.git().ok()?, &["rev-parse", "--verify", "--quiet", &wanted]).ok()?).trim().into(),
        )
    }

    /// What `git ls-tree -r -z` prints.
    pub(super) fn listing(&self, commit: &str) -> Result<Vec<u8>> {
        let name = format!("listings/{commit}");
        if let Ok(listing) = fs::read(self.folder.join(&name)) {
            return Ok(listing);
        }
        let listing = self.run(self.git()?, &["ls-tree", "-r", "-z", "--full-tree", commit])?;
        self.store(&name, &listing).map(|()| listing)
    }

    /// A file with the blob's content and this mode.
    pub(super) fn blob(&self, id: &str, mode: u32) -> Result<File> {
        let blobs = self.folder.join("blobs");
        let path = blobs.join(format!("{id}.{mode:o}"));
        if let Ok(file) = File::open(&path) {
            return Ok(file);
        }
        let name = text::lossy(self.run(Command { cwd: Some(blobs.clone()), ..self.git()? }, &["unpack-file", id])?);
        let keep = |unpacked: PathBuf| {
            let file = File::open(&unpacked)?;
            file.set_permissions(Permissions::from_mode(mode))?;
            file.sync_all()?;
            fs::rename(unpacked, &path).map(|()| file)
        };
        keep(blobs.join(name.trim())).context(|| format!("cannot write {}", path.display()))
    }

    fn store(&self, name: &str, content: &[u8]) -> Result<()> {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(content).and_then(|()| draft.as_file().sync_all())?;
            Ok::<_, std::io::Error>(draft.persist(self.folder.join(name)).map(drop)?)
        };
        write().context(|| format!("cannot write in {}", self.folder.display()))
    }

    fn git(&self) -> Result<Command> {
        let missing = || self.fault("needs git, which is not installed").hint("install git on this machine");
        let mut git = Command { timeout: Some(TIMEOUT), ..Command::new([Observer.which("git").ok_or_else(missing)?]) };
        // A hook that runs natron has these set for its own repository.
        let of_hooks =
            "GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH";
        git.env.retain(|name, _| !of_hooks.split(' ').any(|it| name == it));
        git.env.extend([("GIT_DIR".into(), self.folder.join("repository").into()), ("LC_ALL".into(), "C".into())]);
        Ok(git)
    }

    fn run(&self, mut git: Command, words: &[&str]) -> Result<Vec<u8>> {
        git.argv.extend(words.iter().map(Into::into));
        let output = Host::FOR_QUERIES.run(&git)?;
        match output.status {
            Some(0) => Ok(output.stdout),
            Some(_) => {
                Err(Error::execution(text::lossy(output.stderr).split_whitespace().collect::<Vec<_>>().join(" ")))
            }
            None => Err(Error::execution(format!("git did not finish in {} seconds", TIMEOUT.as_secs()))),
        }
    }
}
