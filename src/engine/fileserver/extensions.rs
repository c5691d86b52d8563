//! Finds the tree's extensions, without walking the rest of it.

use std::io::Read;

use indexmap::IndexSet;

use super::tree::Tree;
use super::{FileRoots, Withheld, once};
use crate::base::{Context, Result, text};
use crate::engine::extensions::{Extension, Index, KINDS, Kind};

/// Which of the tree's extensions a job needs to know of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TreeNeeds {
    /// The job's environment, whose files come first.
    pub saltenv: String,
    /// If not, git's remotes are taken as they were last fetched, so that a ping need not wait for them.
    pub is_current: bool,
}

impl FileRoots {
    /// Those of the job's environment, of `base`, and of each other in `file_roots`. A git branch counts only if named.
    pub fn extensions(&self, needs: &TreeNeeds) -> Index {
        let find = || {
            let mut index = Index::default();
            let saltenvs = [needs.saltenv.as_str(), "base"].into_iter().chain(self.folders.keys().map(String::as_str));
            for (rank, saltenv) in IndexSet::<_>::from_iter(saltenvs).into_iter().enumerate() {
                let found = self.add_extensions(
                    saltenv,
                    (rank == 0 || saltenv == "base").then_some(needs.is_current),
                    &mut index,
                );
                index.fault = index.fault.or(found.err());
            }
            Ok(index)
        };
        once(&self.indexes, needs.clone(), find).unwrap_or_default()
    }

    /// `git` says whether it is looked at, and if so whether it must be current.
    fn add_extensions(&self, saltenv: &str, git: Option<bool>, index: &mut Index) -> Result<()> {
        let folders: Vec<_> = KINDS.iter().map(|(_, name, ..)| format!("_{name}")).collect();
        let snapshots = git.map(|is_current| self.git.snapshots(saltenv, is_current)).transpose()?.unwrap_or_default();
        let tree = Tree::walk(self, &self.roots(saltenv)?, &snapshots, Some(&folders))?;
        for path in tree.files() {
            let Some((kind, below)) = Kind::of_file(path) else { continue };
            let Some(mut file) = self.open_in(&Withheld::default(), saltenv, path, &|| Ok(snapshots.clone()))? else {
                continue;
            };
            let (mut content, origin) = (Vec::new(), format!("salt://{path}"));
            file.read_to_end(&mut content).context(|| format!("cannot read {origin}"))?;
            index.add(Extension::scan(kind, below, origin, saltenv, &text::lossy(content)));
        }
        Ok(())
    }
}

impl Withheld {
    pub fn leave_out_of(&self, mut index: Index) -> Index {
        index.files.retain(|file| !self.covers(file.origin.trim_start_matches("salt://")));
        index
    }
}
