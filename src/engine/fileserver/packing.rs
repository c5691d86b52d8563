//! Answers one job's requests, and sends a distant one what it is about to ask for.

use std::sync::Arc;

use super::{Allowed, Bundle, BundledFile, FileRoots, Listing, MAX_BUNDLED_FILE, Need, TreeNeeds, Wanted, Withheld};
use crate::base::Result;
use crate::engine::extensions::Index;

/// The most content in one answer.
const BUNDLE_BYTES: u64 = 4 << 20;
/// A file is hashed ahead of need only up to this size, since its state may never run.
const EARLY_HASH_BYTES: u64 = 16 << 20;

pub struct Packer {
    roots: Arc<FileRoots>,
    withheld: Withheld,
}

impl Packer {
    pub fn new(roots: Arc<FileRoots>, withheld: Withheld) -> Self {
        Self { roots, withheld }
    }

    pub fn extensions(&self, needs: &TreeNeeds) -> Index {
        self.withheld.leave_out_of(self.roots.extensions(needs))
    }

    pub fn open(&self, saltenv: &str, path: &str) -> Result<Option<std::fs::File>> {
        self.roots.open(&self.withheld, saltenv, path)
    }

    /// Just what is needed now, for one who may read the whole tree.
    pub fn answer(&self, saltenv: &str, need: &Need) -> Result<Bundle> {
        self.roots.rules.admit()?;
        let mut bundle = Bundle::default();
        match need {
            Need::Environments => bundle.environments = Some(self.roots.environments()?),
            Need::Listing { .. } => bundle.listing = Some(self.listing(saltenv, |_| true)?),
            Need::Info { path } => bundle.bundled_files.extend(self.bundled(saltenv, path, 0, u64::MAX)?),
            Need::Content { path } => {
                bundle.bundled_files.extend(self.bundled(saltenv, path, MAX_BUNDLED_FILE + 1, 0)?)
            }
        }
        Ok(bundle)
    }

    /// What is needed and what is expected, as far as it is allowed. A fault in the second waits until it is needed.
    pub fn answer_ahead(&self, wanted: &Wanted, allowed: &Allowed) -> Result<Bundle> {
        self.roots.rules.admit()?;
        let Wanted { saltenv, need, infos_soon, contents_soon } = wanted;
        let mut bundle = match need {
            Need::Environments => {
                let named = self.roots.environments()?.into_iter().filter(|name| allowed.names_environment(name));
                Bundle { environments: Some(named.collect()), ..Bundle::default() }
            }
            Need::Listing { folder } => {
                allowed.require_folder(saltenv, folder)?;
                let listing = self.listing(saltenv, |path| allowed.has_folder(saltenv, path))?;
                Bundle { listing: Some(Listing { folders: allowed.folders(saltenv), ..listing }), ..Bundle::default() }
            }
            Need::Info { path } | Need::Content { path } => {
                allowed.require_file(saltenv, path).and_then(|()| self.answer(saltenv, need))?
            }
        };
        let is_allowed = |path: &&String| allowed.has_file(saltenv, path);
        let mut room = BUNDLE_BYTES;
        for path in contents_soon.iter().filter(is_allowed) {
            let bundled = self.bundled(saltenv, path, room.min(MAX_BUNDLED_FILE + 1), EARLY_HASH_BYTES).ok().flatten();
            room -= bundled.as_ref().and_then(|bundled| bundled.content.as_ref()).map_or(0, |bytes| bytes.len() as u64);
            bundle.bundled_files.extend(bundled);
        }
        let infos = infos_soon.iter().filter(is_allowed);
        bundle.bundled_files.extend(infos.filter_map(|path| self.bundled(saltenv, path, 0, EARLY_HASH_BYTES).ok()?));
        Ok(bundle)
    }

    fn listing(&self, saltenv: &str, keep: impl Fn(&str) -> bool) -> Result<Listing> {
        Ok(self.roots.tree(saltenv)?.listing(&self.roots, &self.withheld, &keep))
    }

    /// With content if the file is smaller than `content_below`; `None` if it is not even below `hash_below`.
    fn bundled(&self, saltenv: &str, path: &str, content_below: u64, hash_below: u64) -> Result<Option<BundledFile>> {
        let Some(file) = self.open(saltenv, path)? else {
            return Ok(Some(BundledFile { path: path.into(), info: None, content: None }));
        };
        self.roots.bundled(file, path, content_below, hash_below)
    }
}
