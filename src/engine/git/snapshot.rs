//! One commit's files, as a remote's `root` and `mountpoint` place them.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use super::repository::Repository;
use crate::base::{Context, Result};

const LINK: u32 = 0o120_000;
/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// Each file's mode and blob, by its path in the repository.
type Entries = BTreeMap<String, (u32, String)>;

#[derive(Debug)]
pub struct Snapshot {
    repository: Arc<Repository>,
    entries: Entries,
    /// Each is empty, or ends with a slash.
    root: String,
    mountpoint: String,
}

/// Submodules are left out, as in Salt.
fn parse(listing: &[u8]) -> Entries {
    let entry = |line: &str| {
        let (facts, path) = line.split_once('\t')?;
        let [mode, "blob", id] = facts.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_plain = path.split('/').all(|step| !["", ".", ".."].contains(&step));
        is_plain.then_some((path.into(), (u32::from_str_radix(mode, 8).ok()?, id.into())))
    };
    String::from_utf8_lossy(listing).split('\0').filter_map(entry).collect()
}

/// The path once its links are followed; `None` if they lead out of the repository, or in a circle.
fn resolve(path: &str, target_of: &dyn Fn(&str) -> Result<Option<String>>) -> Result<Option<String>> {
    let (mut ahead, mut done, mut links) = (path.rsplit('/').map(String::from).collect::<Vec<_>>(), Vec::new(), 0);
    while let Some(step) = ahead.pop() {
        match step.as_str() {
            "" | "." => continue,
            ".." if done.pop().is_none() => return Ok(None),
            ".." => continue,
            _ => done.push(step),
        }
        if let Some(target) = target_of(&done.join("/"))? {
            links += 1;
            if target.starts_with('/') || links > MAX_LINKS {
                return Ok(None);
            }
            done.pop();
            ahead.extend(target.rsplit('/').map(String::from));
        }
    }
    Ok(Some(done.join("/")))
}

impl Snapshot {
    pub(super) fn new(repository: Arc<Repository>, commit: &str, root: &str, mountpoint: &str) -> Result<Self> {
        let folder = |path: &str| {
            let steps = path.trim_start_matches("salt://").split('/').filter(|step| !["", "."].contains(step));
            steps.flat_map(|step| [step, "/"]).collect()
        };
        Ok(Self {
            entries: parse(&repository.listing(commit)?),
            repository,
            root: folder(root),
            mountpoint: folder(mountpoint),
        })
    }

    fn served_as(&self, in_repository: &str) -> Option<String> {
        Some(format!("{}{}", self.mountpoint, in_repository.strip_prefix(&self.root)?))
    }

    fn target_of(&self, in_repository: &str) -> Result<Option<String>> {
        let Some((LINK, id)) = self.entries.get(in_repository) else { return Ok(None) };
        std::io::read_to_string(self.repository.blob(id, 0o644)?)
            .map(Some)
            .context(|| format!("cannot read {in_repository}"))
    }

    /// Links are among them.
    pub fn files(&self) -> impl Iterator<Item = String> {
        self.entries.keys().filter_map(|path| self.served_as(path))
    }

    /// What the file holds, if it is a link.
    pub fn link(&self, path: &str) -> Result<Option<String>> {
        path.strip_prefix(&self.mountpoint).map_or(Ok(None), |below| self.target_of(&format!("{}{below}", self.root)))
    }

    /// The file, and the path that it is served under when no link leads to it.
    pub fn open(&self, path: &str) -> Result<Option<(File, String)>> {
        let Some(below) = path.strip_prefix(&self.mountpoint) else { return Ok(None) };
        let real = resolve(&format!("{}{below}", self.root), &|path| self.target_of(path))?;
        let Some((real, (mode, id))) = real.and_then(|real| self.entries.get_key_value(&real)) else { return Ok(None) };
        let file = self.repository.blob(id, if mode & 0o100 == 0 { 0o644 } else { 0o755 })?;
        Ok(Some((file, self.served_as(real).unwrap_or_else(|| path.into()))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn links_stay_inside_the_repository() {
        let links = [("a/in", "../b"), ("a/here", "."), ("out", "a/here/../.."), ("etc", "/etc"), ("loop", "loop")];
        let target_of = |path: &str| Ok(links.iter().find(|link| link.0 == path).map(|link| link.1.into()));
        let resolved = ["a/in/f", "out/f", "etc/shadow", "loop"].map(|path| resolve(path, &target_of).unwrap());
        assert_eq!(resolved, [Some("b/f".into()), None, None, None]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_listing_gives_only_paths_below_its_root(name in any_text()) {
            let listing = format!("160000 commit 1\tsub\0100644 blob 2\t{}\0100755 blob 3\tz/run\0", name.replace('\0', ""));
            let entries = parse(listing.as_bytes());
            prop_assert_eq!(&entries["z/run"], &(0o100_755, "3".into()));
            prop_assert!(entries.keys().all(|path| path != "sub" && !path.split('/').any(|step| step == "..")));
        }
    }
}
