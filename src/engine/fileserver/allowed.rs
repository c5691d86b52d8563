//! The files that one host's job names. The host hears of no other.

use std::collections::HashSet;

use crate::base::{Error, Result};

/// Stands for every environment.
const ANY: &str = "";

/// Each entry is an environment and a normalized path.
#[derive(Debug, Default)]
pub struct Allowed {
    files: HashSet<(String, String)>,
    /// With all that is below them. The root is the empty path.
    folders: HashSet<(String, String)>,
}

impl Allowed {
    /// `true` if it was not allowed before.
    pub fn add_file(&mut self, saltenv: &str, path: &str) -> bool {
        self.files.insert((saltenv.into(), path.into()))
    }

    /// Without an environment, it is allowed in all.
    pub fn add_folder(&mut self, saltenv: Option<&str>, path: &str) {
        self.folders.insert((saltenv.unwrap_or(ANY).into(), path.into()));
    }

    pub fn has_file(&self, saltenv: &str, path: &str) -> bool {
        self.files.contains(&(saltenv.into(), path.into())) || self.has_folder(saltenv, path)
    }

    pub fn has_folder(&self, saltenv: &str, path: &str) -> bool {
        let is_listed =
            |folder: &str| [saltenv, ANY].iter().any(|&name| self.folders.contains(&(name.into(), folder.into())));
        // `web/../db` is not below `web`.
        !path.split('/').any(|step| step == "..") && with_folders_above(path).any(is_listed)
    }

    pub fn folders(&self, saltenv: &str) -> Vec<String> {
        let in_environment = self.folders.iter().filter(|(name, _)| name == saltenv || name == ANY);
        in_environment.map(|(_, path)| path.clone()).collect()
    }

    pub fn names_environment(&self, saltenv: &str) -> bool {
        self.files.iter().chain(&self.folders).any(|(name, _)| name == saltenv || name == ANY)
    }

    pub fn require_file(&self, saltenv: &str, path: &str) -> Result<()> {
        if self.has_file(saltenv, path) { Ok(()) } else { Err(refusal(saltenv, path)) }
    }

    pub fn require_folder(&self, saltenv: &str, path: &str) -> Result<()> {
        if self.has_folder(saltenv, path) { Ok(()) } else { Err(refusal(saltenv, path)) }
    }
}

/// The root, each folder on the way, and the path itself.
pub fn with_folders_above(path: &str) -> impl Iterator<Item = &str> {
    [""].into_iter().chain(path.match_indices('/').map(|(end, _)| &path[..end])).chain([path])
}

/// The same whether or not the file exists. To call it missing would let a state fall back to another source.
fn refusal(saltenv: &str, path: &str) -> Error {
    Error::execution(format!("salt://{path} (saltenv '{saltenv}') is not among the files that this job names"))
        .hint(format!("if the host is to have it, add --extra-filerefs=salt://{path}"))
}
