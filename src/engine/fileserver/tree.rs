//! Walks an environment's folders and commits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{FileRoots, Listing, Withheld, links};
use crate::base::{Context, Error, Result};
use crate::engine::git::Snapshot;

/// Links can make a small tree look enormous.
const MAX_ENTRIES: usize = 500_000;

#[derive(Debug, Default)]
pub struct Tree {
    /// By path. The first root that has a path decides.
    files: BTreeMap<String, Node>,
    dirs: BTreeMap<String, Node>,
}

#[derive(Debug, Default)]
struct Node {
    real: PathBuf,
    link: Option<String>,
}

impl Tree {
    /// With `only`, just those folders of the root.
    pub fn walk(server: &FileRoots, roots: &[PathBuf], git: &[Snapshot], only: Option<&[String]>) -> Result<Self> {
        let real_roots: Vec<_> = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
        let mut walk = Walk { server, real_roots: &real_roots, only, tree: Self::default(), above: Vec::new() };
        let (before, after) = git.split_at(if server.is_git_first { git.len() } else { 0 });
        before.iter().try_for_each(|snapshot| walk.snapshot(snapshot))?;
        for (root, real) in roots.iter().filter_map(|root| Some((root, root.canonicalize().ok()?))) {
            walk.folder(root, "", real)?;
        }
        after.iter().try_for_each(|snapshot| walk.snapshot(snapshot)).map(|()| walk.tree)
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    pub fn listing(&self, server: &FileRoots, withheld: &Withheld, keep: &dyn Fn(&str) -> bool) -> Listing {
        let mut listing = Listing { folders: vec![String::new()], is_current: true, ..Listing::default() };
        for (nodes, paths, end) in [(&self.files, &mut listing.files, ""), (&self.dirs, &mut listing.dirs, "/")] {
            for (path, node) in nodes.iter().filter(|(path, _)| keep(path)) {
                if withheld.is_empty() || !server.withholds(withheld, &format!("{path}{end}"), &node.real) {
                    paths.push(path.clone());
                    listing.symlinks.extend(node.link.as_ref().map(|to| (path.into(), to.into())));
                }
            }
        }
        listing
    }
}

struct Walk<'a> {
    server: &'a FileRoots,
    real_roots: &'a [PathBuf],
    only: Option<&'a [String]>,
    tree: Tree,
    /// The real folders on the way here; a link to one of them is not followed.
    above: Vec<PathBuf>,
}

impl Walk<'_> {
    fn is_wanted(&self, path: &str) -> bool {
        self.only.is_none_or(|folders| folders.iter().any(|folder| path.split('/').next() == Some(folder)))
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        for path in snapshot.files() {
            if self.is_wanted(&path) && !self.server.rules.ignores(&path) && !self.tree.files.contains_key(&path) {
                for (end, _) in path.match_indices('/') {
                    self.tree.dirs.entry(path[..end].into()).or_default();
                }
                let node = Node { real: PathBuf::new(), link: snapshot.link(&path)? };
                self.tree.files.insert(path, node);
            }
        }
        Ok(())
    }

    fn folder(&mut self, root: &Path, prefix: &str, real_folder: PathBuf) -> Result<()> {
        let entries = match fs::read_dir(&real_folder) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotADirectory => return Ok(()),
            // Listed as a file, it fails whatever needs it, and nothing else. Left out, it would look empty.
            Err(_) if !prefix.is_empty() => {
                let node = Node { real: real_folder, link: None };
                self.tree.files.entry(prefix.trim_end_matches('/').into()).or_insert(node);
                return Ok(());
            }
            entries => entries.context(|| format!("cannot list {}", root.display()))?,
        };
        self.above.push(real_folder);
        for entry in entries {
            let entry = entry.context(|| format!("cannot list salt://{prefix}"))?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            if !self.is_wanted(&path) {
                continue;
            }
            if self.tree.files.len() + self.tree.dirs.len() == MAX_ENTRIES {
                return Err(Error::config(format!("an environment of file_roots has more than {MAX_ENTRIES} paths")));
            }
            let link = entry.file_type().is_ok_and(|kind| kind.is_symlink()).then(|| fs::read_link(entry.path()));
            let real = link.as_ref().and_then(|_| entry.path().canonicalize().ok()).unwrap_or_else(|| entry.path());
            // Likewise a link that may not be followed is listed as a file.
            let is_inside = self.real_roots.iter().any(|root| real.starts_with(root));
            let is_served = is_inside || link.is_none() || links::refuse_foreign(root, &path).is_ok();
            let info = fs::metadata(&real).ok().filter(|_| is_served);
            let link = link.and_then(Result::ok).filter(|_| is_inside).map(|to| to.to_string_lossy().into_owned());
            let node = Node { real: real.clone(), link };
            let is_dir = info.as_ref().is_some_and(fs::Metadata::is_dir);
            if !self.server.ignores(root, &path) && (is_dir || info.is_none_or(|info| info.is_file())) {
                if is_dir { &mut self.tree.dirs } else { &mut self.tree.files }.entry(path.clone()).or_insert(node);
            }
            if is_dir && !self.above.contains(&real) {
                self.folder(root, &format!("{path}/"), real)?;
            }
        }
        self.above.pop();
        Ok(())
    }
}
