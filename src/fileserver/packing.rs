//! Answers one job's requests, and sends a distant one what it is about to ask for.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Bundle, FileRoots, MAX_BUNDLED_FILE, Need, Parcel, Wanted, Withheld};
use crate::value::Result;

/// The most content in one answer.
const BUNDLE_BYTES: u64 = 4 << 20;
/// The most content in one answer that nobody has asked for, and the largest such file.
const GUESS_BYTES: u64 = 512 << 10;
const GUESSED_FILE_BYTES: u64 = 64 << 10;
/// A file is hashed ahead of need only up to this size, since its state may never run.
const EARLY_HASH_BYTES: u64 = 16 << 20;
/// Files with these endings are usually read while states are compiled, or are templates.
const RENDERED: [&str; 10] = [".sls", ".jinja", ".jinja2", ".j2", ".yaml", ".yml", ".json", ".tmpl", ".tpl", ".map"];

pub struct Packer {
    roots: Arc<FileRoots>,
    withheld: Withheld,
    listed: HashSet<String>,
    /// Each an environment and a path.
    sent: HashSet<(String, String)>,
}

impl Packer {
    pub fn new(roots: Arc<FileRoots>, withheld: Withheld) -> Self {
        Self { roots, withheld, listed: HashSet::new(), sent: HashSet::new() }
    }

    pub fn open(&self, saltenv: &str, path: &str) -> Result<Option<std::fs::File>> {
        self.roots.open(&self.withheld, saltenv, path)
    }

    /// Just what is needed now.
    pub fn answer(&self, saltenv: &str, need: &Need) -> Result<Bundle> {
        let mut bundle = Bundle { environments: Some(self.roots.environments()), ..Bundle::default() };
        match need {
            Need::Environments => {}
            Need::Listing => bundle.listing = Some(self.roots.tree(saltenv)?.listing(&self.roots, &self.withheld)),
            Need::Info { path } => bundle.parcels.extend(self.parcel(saltenv, path, 0, u64::MAX)?),
            Need::Content { path } => bundle.parcels.extend(self.parcel(saltenv, path, MAX_BUNDLED_FILE + 1, 0)?),
        }
        Ok(bundle)
    }

    /// The same, with what is expected. A fault in that waits until the file is needed.
    pub fn answer_ahead(&mut self, wanted: &Wanted) -> Result<Bundle> {
        let Wanted { saltenv, need, infos_soon, contents_soon } = wanted;
        let mut bundle = self.answer(saltenv, need)?;
        let mut room = BUNDLE_BYTES;
        for path in contents_soon {
            let parcel = self.parcel(saltenv, path, room.min(MAX_BUNDLED_FILE + 1), EARLY_HASH_BYTES).ok().flatten();
            room -= parcel.as_ref().and_then(|parcel| parcel.content.as_ref()).map_or(0, |bytes| bytes.len() as u64);
            bundle.parcels.extend(parcel);
        }
        let infos = infos_soon.iter().filter_map(|path| self.parcel(saltenv, path, 0, EARLY_HASH_BYTES).ok()?);
        bundle.parcels.extend(infos);
        let with_content = bundle.parcels.iter().filter(|parcel| parcel.content.is_some());
        self.sent.extend(with_content.map(|parcel| (saltenv.clone(), parcel.path.clone())));

        let needed = if let Need::Content { path } | Need::Info { path } = need { Some(path) } else { None };
        let states: Vec<_> = needed.into_iter().chain(contents_soon).filter(|path| path.ends_with(".sls")).collect();
        if needed.is_none() || !states.is_empty() {
            self.guess(saltenv, &states, &mut bundle);
        }
        Ok(bundle)
    }

    /// Adds the listing, the top file, and what lies beside `states`; or all that is rendered, if the tree is small.
    fn guess(&mut self, saltenv: &str, states: &[&String], bundle: &mut Bundle) {
        let Some(tree) = self.roots.tree(saltenv).ok().filter(|tree| !tree.is_empty()) else { return };
        if self.listed.insert(saltenv.into()) && bundle.listing.is_none() {
            bundle.listing = Some(tree.listing(&self.roots, &self.withheld));
        }
        let is_likely =
            |(path, size): &(&str, u64)| *size <= GUESSED_FILE_BYTES && RENDERED.iter().any(|end| path.ends_with(end));
        let is_small = tree.sizes("").filter(is_likely).map(|(_, size)| size).sum::<u64>() <= GUESS_BYTES / 4;
        let folder = |path: &&String| format!("{}/", path.split('/').next().unwrap_or(path).trim_end_matches(".sls"));
        let mut prefixes: Vec<_> = ["top.sls".into()].into_iter().chain(states.iter().map(folder)).collect();
        prefixes.extend(is_small.then(String::new));
        prefixes.dedup();
        let mut room = GUESS_BYTES;
        for (path, size) in prefixes.iter().flat_map(|prefix| tree.sizes(prefix)).filter(is_likely) {
            if size <= room && self.sent.insert((saltenv.into(), path.into())) {
                room -= size;
                // That a withheld file is missing would tell its name.
                let parcel = self.parcel(saltenv, path, GUESSED_FILE_BYTES + 1, 0).ok().flatten();
                bundle.parcels.extend(parcel.filter(|parcel| parcel.info.is_some()));
            }
        }
    }

    /// With content if the file is smaller than `content_below`; `None` if it is not even below `hash_below`.
    fn parcel(&self, saltenv: &str, path: &str, content_below: u64, hash_below: u64) -> Result<Option<Parcel>> {
        let Some(file) = self.open(saltenv, path)? else {
            return Ok(Some(Parcel { path: path.into(), info: None, content: None }));
        };
        self.roots.parcel(file, path, content_below, hash_below)
    }
}
