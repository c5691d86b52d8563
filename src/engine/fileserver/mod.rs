//! Resolves `salt://` paths inside `file_roots` and `gitfs_remotes`. No other place does.

mod allowed;
mod bundle;
mod extensions;
mod links;
mod packing;
mod rules;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::base::config::{MissingRoots, Settings};
use crate::base::{Context, Error, Map, Result};
use crate::engine::extensions::Index;
use crate::engine::git::{Gitfs, Snapshots};
pub use allowed::{Allowed, with_folders_above};
pub use bundle::{Bundle, BundledFile, FileInfo, Hashing, Listing, MAX_BUNDLED_FILE, Need, Wanted};
pub use extensions::TreeNeeds;
use indexmap::IndexMap;
pub use packing::Packer;
use rules::Rules;
pub use rules::Withheld;
use tree::Tree;

/// An environment of this name stands for any other, whose name replaces it in the folders' paths.
const ANY_ENVIRONMENT: &str = "__env__";

/// Each value is worked out once, by whichever host asks first.
type Shared<K, V> = Mutex<HashMap<K, Arc<OnceLock<Result<V>>>>>;

/// A file's device, inode, size and time of change.
type Edition = (u64, u64, u64, i64, i64);

#[derive(Debug, Default)]
pub struct FileRoots {
    /// Each environment's folders, in the order in which they are searched.
    folders: IndexMap<String, Vec<PathBuf>>,
    real_folders: Vec<PathBuf>,
    missing: MissingRoots,
    pub git: Gitfs,
    /// As `fileserver_backend` orders them.
    is_git_first: bool,
    rules: Rules,
    indexes: Shared<TreeNeeds, Index>,
    trees: Shared<String, Arc<Tree>>,
    hashes: Arc<Shared<Edition, FileInfo>>,
}

impl FileRoots {
    /// Without rules.
    pub fn new(folders: IndexMap<String, Vec<PathBuf>>) -> Self {
        let real_folders = folders.values().flatten().filter_map(|folder| folder.canonicalize().ok()).collect();
        Self { folders, real_folders, ..Self::default() }
    }

    pub fn read(settings: &Settings) -> Result<Self> {
        Self::new(settings.file_roots()?).with_rules(settings)
    }

    /// Adds the rules, and git's remotes.
    pub fn with_rules(self, settings: &Settings) -> Result<Self> {
        // Folders from the command line replace those of the settings.
        let is_configured = self.folders == settings.file_roots()?;
        let missing = if is_configured { MissingRoots::find(settings, "file_roots")? } else { MissingRoots::default() };
        let backends = settings.list("fileserver_backend")?;
        let [roots, git] =
            [["roots"; 2], ["git", "gitfs"]].map(|names| backends.iter().position(|it| names.contains(&&**it)));
        let base =
            if roots.is_none() && git.is_some() && is_configured { Self::default() } else { Self { missing, ..self } };
        let (is_git_first, git) = (git < roots, git.map(|_| Gitfs::read(settings)).transpose()?.unwrap_or_default());
        Ok(Self { rules: Rules::read(settings)?, git, is_git_first, ..base })
    }

    /// Spares it hashing large files again.
    pub fn with_hashes_of(self, earlier: &Self) -> Self {
        const MOST_HASHES: usize = 10_000;
        let mut hashes = earlier.hashes.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = hashes.len() > MOST_HASHES;
        hashes.retain(|_, hash| !is_full && !matches!(hash.get(), Some(Err(_))));
        Self { hashes: earlier.hashes.clone(), ..self }
    }

    pub fn environments(&self) -> Result<Vec<String>> {
        Ok(self
            .folder_environments()
            .chain(self.git.environments()?.into_iter().filter(|name| !self.folders.contains_key(name)))
            .collect())
    }

    pub fn folder_environments(&self) -> impl Iterator<Item = String> {
        self.folders.keys().filter(|name| *name != ANY_ENVIRONMENT).cloned()
    }

    /// Whether `file_roots` has `__env__`.
    pub fn takes_any_environment(&self) -> bool {
        self.folders.contains_key(ANY_ENVIRONMENT)
    }

    /// Where a file lies on this machine, if that is in `file_roots`.
    pub fn local_path(&self, saltenv: &str, path: &str) -> Option<PathBuf> {
        self.roots(saltenv).ok()?.iter().map(|root| root.join(path)).find(|file| file.is_file())
    }

    /// `id` and `grains` must not come from the host itself.
    pub fn withheld_from(&self, id: &str, grains: &Map) -> Withheld {
        self.rules.withheld_from(id, grains)
    }

    /// Opens `path`, which comes from an untrusted host; `None` if no root of `saltenv` has it for that host.
    pub fn open(&self, withheld: &Withheld, saltenv: &str, path: &str) -> Result<Option<File>> {
        self.open_in(withheld, saltenv, path, &|| self.git.snapshots(saltenv, true))
    }

    fn open_in(
        &self,
        withheld: &Withheld,
        saltenv: &str,
        path: &str,
        git: &dyn Fn() -> Result<Snapshots>,
    ) -> Result<Option<File>> {
        self.rules.admit()?;
        let (path, roots) = (&normalize(path)?, self.roots(saltenv)?);
        if withheld.covers(path) {
            return Ok(None);
        }
        let in_git = || {
            let found = git()?.iter().find_map(|snapshot| snapshot.open(path).transpose()).transpose()?;
            Ok(found.filter(|(_, real)| !self.rules.ignores(path) && !withheld.covers(real)).map(|(file, _)| file))
        };
        let in_folders = || self.open_in_folders(withheld, &roots, path);
        let backends: [&dyn Fn() -> Result<_>; 2] =
            if self.is_git_first { [&in_git, &in_folders] } else { [&in_folders, &in_git] };
        backends.iter().find_map(|open| open().transpose()).transpose()
    }

    fn open_in_folders(&self, withheld: &Withheld, roots: &[PathBuf], path: &str) -> Result<Option<File>> {
        for root in roots.iter().filter(|root| !self.ignores(root, path)) {
            let real = match root.join(path).canonicalize() {
                Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => continue,
                found => found.context(|| format!("cannot read salt://{path}"))?,
            };
            let mut real_roots = roots.iter().filter_map(|root| root.canonicalize().ok());
            let is_plainly_inside = root.is_absolute() && real.starts_with(root);
            if !is_plainly_inside && !real_roots.any(|root| real.starts_with(root)) {
                links::refuse_foreign(root, path)?;
            }
            // A Mac opens `.GIT/config` too, and only the real path has the spelling that the rules know.
            let is_respelled = cfg!(target_os = "macos") && self.ignores_real(root, &real);
            if is_respelled || self.withholds(withheld, path, &real) {
                return Ok(None);
            }
            if real.is_file() {
                return File::open(&real).map(Some).context(|| format!("cannot read salt://{path}"));
            }
        }
        Ok(None)
    }

    fn roots(&self, saltenv: &str) -> Result<Vec<PathBuf>> {
        self.missing.refuse(saltenv)?;
        let is_plain = !saltenv.is_empty() && !saltenv.contains(['/', '\0']) && !saltenv.starts_with('.');
        let named = |folder: &PathBuf| folder.to_string_lossy().replace(ANY_ENVIRONMENT, saltenv).into();
        let any = || Some(self.folders.get(ANY_ENVIRONMENT).filter(|_| is_plain)?.iter().map(named).collect());
        Ok(self.folders.get(saltenv).cloned().or_else(any).unwrap_or_default())
    }

    /// Salt tries the whole path when it serves, and the relative one when it lists.
    fn ignores(&self, root: &Path, path: &str) -> bool {
        self.rules.ignores(path) || self.rules.ignores(&root.join(path).to_string_lossy())
    }

    fn ignores_real(&self, root: &Path, real: &Path) -> bool {
        let name = root.canonicalize().ok().and_then(|root| real.strip_prefix(root).ok());
        name.is_some_and(|name| self.ignores(root, &name.to_string_lossy()))
    }

    /// A link, or a root inside another, gives a file a second name; each of them counts.
    fn withholds(&self, withheld: &Withheld, path: &str, real: &Path) -> bool {
        let mut names = self.real_folders.iter().filter_map(|root| real.strip_prefix(root).ok());
        !withheld.is_empty() && (withheld.covers(path) || names.any(|name| withheld.covers(&name.to_string_lossy())))
    }

    fn tree(&self, saltenv: &str) -> Result<Arc<Tree>> {
        let (roots, snapshots) = (self.roots(saltenv)?, self.git.snapshots(saltenv, true)?);
        if snapshots.is_empty() && !roots.iter().any(|root| root.exists()) {
            return Ok(Arc::default());
        }
        once(&self.trees, saltenv.into(), || Tree::walk(self, &roots, &snapshots, None).map(Arc::new))
    }

    fn bundled(&self, mut file: File, path: &str, content_below: u64, hash_below: u64) -> Result<Option<BundledFile>> {
        let reading = || format!("cannot read salt://{path}");
        let stat = file.metadata().context(reading)?;
        let (info, content) = if stat.len() < content_below {
            let mut content = Vec::with_capacity(stat.len() as usize);
            if file.take(content_below).read_to_end(&mut content).context(reading)? as u64 == content_below {
                return Ok(None);
            }
            (FileInfo::of_bytes(&content, stat.mode()), Some(content))
        } else if stat.len() < hash_below {
            let mut hash = || FileInfo::of_stream(&mut file, stat.mode()).context(reading);
            let key = (stat.dev(), stat.ino(), stat.len(), stat.ctime(), stat.ctime_nsec());
            // A small file can be rewritten within one tick of the file system's clock.
            (if stat.len() > MAX_BUNDLED_FILE { once(&self.hashes, key, hash)? } else { hash()? }, None)
        } else {
            return Ok(None);
        };
        Ok(Some(BundledFile { path: path.into(), info: Some(info), content }))
    }
}

fn once<K: Eq + std::hash::Hash, V: Clone>(
    shared: &Shared<K, V>,
    key: K,
    work: impl FnOnce() -> Result<V>,
) -> Result<V> {
    let cell = shared.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
    cell.get_or_init(work).clone()
}

/// The path without `.`, `..` or doubled slashes. It must stay below its root.
pub fn normalize(path: &str) -> Result<String> {
    let outside = || Error::execution(format!("salt://{path} leads outside file_roots"));
    if path.contains('\0') || path.starts_with('/') {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(outside)?),
            name => parts.push(name),
        }
    }
    Ok(parts.join("/"))
}
