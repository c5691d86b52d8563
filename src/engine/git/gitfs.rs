//! `gitfs_remotes`: branches and tags as environments.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::remote::{Mapping, Remote, Section};
use super::repository::{Repository, fetch_all};
use super::snapshot::Snapshot;
use crate::base::Result;
use crate::base::config::Settings;
use crate::base::pattern::{Regex, glob_matches};

/// One environment's, in the order of the remotes.
pub type Snapshots = Arc<Vec<Snapshot>>;

/// It holds on to each environment as it first found it.
#[derive(Debug, Default)]
pub struct Gitfs {
    remotes: Vec<Remote>,
    whitelist: Vec<String>,
    blacklist: Vec<String>,
    found: Mutex<HashMap<String, Snapshots>>,
}

impl Gitfs {
    pub fn read(settings: &Settings) -> Result<Self> {
        let listed = settings.get("gitfs_remotes");
        let list = |newer, older| -> Result<_> { Ok([settings.list(newer)?, settings.list(older)?].concat()) };
        Ok(Self {
            remotes: listed.map_or(Ok(Vec::new()), |listed| Remote::read_all(listed, Section::Gitfs, settings))?,
            whitelist: list("gitfs_saltenv_whitelist", "gitfs_env_whitelist")?,
            blacklist: list("gitfs_saltenv_blacklist", "gitfs_env_blacklist")?,
            found: Mutex::default(),
        })
    }

    pub fn repositories(&self) -> impl Iterator<Item = &Repository> {
        self.remotes.iter().map(|remote| &*remote.repository)
    }

    fn is_exposed(&self, saltenv: &str) -> bool {
        let as_regex =
            |pattern: &String| Regex::new(&format!(r"(?:{pattern})\Z")).and_then(|regex| regex.matches_start(saltenv));
        let is_in = |list: &[String]| list.iter().any(|it| glob_matches(it, saltenv) || as_regex(it) == Ok(true));
        !is_in(&self.blacklist) && (self.whitelist.is_empty() || is_in(&self.whitelist))
    }

    pub fn environments(&self) -> Result<BTreeSet<String>> {
        fetch_all(self.repositories(), Repository::fetch_once)?;
        let mut names = BTreeSet::new();
        for remote in &self.remotes {
            let refs = remote.repository.refs()?;
            for name in remote.ref_names(&refs) {
                names.extend(if name == remote.base {
                    Some("base".into())
                } else {
                    remote.maps_refs.then(|| name.into())
                });
                let mapped = remote.mappings.iter().filter(|(_, mapping)| mapping.reference.as_deref() == Some(name));
                names.extend(mapped.map(|(saltenv, _)| saltenv.clone()));
            }
        }
        names.retain(|name| self.is_exposed(name));
        Ok(names)
    }

    /// Unless it must be current, a remote is fetched only if it has no copy yet.
    pub fn snapshots(&self, saltenv: &str, is_current: bool) -> Result<Snapshots> {
        if self.remotes.is_empty() || !self.is_exposed(saltenv) {
            return Ok(Snapshots::default());
        }
        let found = || self.found.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = found().get(saltenv) {
            return Ok(known.clone());
        }
        fetch_all(self.repositories().filter(|it| is_current || !it.has_copy()), Repository::fetch_once)?;
        let snapshots = self.remotes.iter().filter_map(|remote| snapshot(remote, saltenv).transpose());
        let snapshots = Arc::new(snapshots.collect::<Result<Vec<_>>>()?);
        // Hosts choose the names, so those that mean nothing are not kept.
        if is_current && !snapshots.is_empty() {
            return Ok(found().entry(saltenv.into()).or_insert(snapshots).clone());
        }
        Ok(snapshots)
    }

    /// The remotes that add nothing to `base`, for lack of its branch or of their root.
    pub fn without_base(&self) -> impl Iterator<Item = crate::base::Error> {
        self.remotes.iter().filter_map(|remote| match snapshot(remote, "base").ok()? {
            Some(found) => remote.require_root(&found, &remote.base).err(),
            None => Some(remote.lacks(&remote.base).hint(BASE_HINT)),
        })
    }
}

const BASE_HINT: &str = "name the branch for the environment base in `gitfs_base`, or in the remote's `base`";

fn snapshot(remote: &Remote, saltenv: &str) -> Result<Option<Snapshot>> {
    let (usual, is_base) = (Mapping::default(), saltenv == "base");
    let mapping = remote.mappings.get(saltenv).unwrap_or(&usual);
    let implied = if is_base { Some(remote.base.as_str()) } else { remote.maps_refs.then_some(saltenv) };
    let reference = remote.all_saltenvs.as_deref().or(mapping.reference.as_deref()).or(implied);
    let found = remote.snapshot_in(&remote.repository.refs()?, reference, mapping)?;
    let ([names_base, names_root], reference) = (remote.insists_on, reference.unwrap_or_default());
    match &found {
        None if remote.all_saltenvs.is_some() || (is_base && names_base) => return Err(remote.lacks(reference)),
        Some(snapshot) if is_base && names_root && mapping.root.is_none() => {
            remote.require_root(snapshot, reference)?
        }
        _ => {}
    }
    Ok(found)
}
