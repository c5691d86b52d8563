//! The folders `group_vars` and `host_vars` beside an inventory.

use std::path::{Path, PathBuf};

use super::inventory::Variables;
use super::{EXPORT_HINT, VAULT_HEADER, ending, yaml};
use crate::base::{Error, Result};
use crate::roster::{Draft, flat};

const ENDINGS: [&str; 4] = ["", "yml", "yaml", "json"];
const MAX_FOLDER_DEPTH: usize = 8;

#[derive(Default)]
pub struct VarsFiles {
    pub variables: Variables,
    /// An encrypted file may say how to reach a host, so its hosts cannot be served without it.
    pub refusal: Option<Error>,
}

/// The first of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json` counts. It may be a folder of files.
pub fn read(folder: &Path, name: &str, draft: &mut Draft) -> VarsFiles {
    let mut files = VarsFiles::default();
    let path = |ending: &str| folder.join(if ending.is_empty() { name.to_owned() } else { format!("{name}.{ending}") });
    let is_absent = |cause: std::io::Error| cause.kind() != std::io::ErrorKind::PermissionDenied;
    let is_present = |path: &PathBuf| !path.metadata().is_err_and(is_absent);
    let is_file_name = Path::new(name).file_name().is_some_and(|last| last == name);
    if let Some(found) = ENDINGS.into_iter().filter(|_| is_file_name).map(path).find(is_present) {
        draft.problems.keep(files.add(&found, 0));
    }
    files
}

impl VarsFiles {
    fn add(&mut self, path: &Path, depth: usize) -> Result<()> {
        if path.is_dir() {
            return self.add_folder(path, depth);
        }
        let (text, origin) = (flat::read_text(path)?, path.display().to_string());
        if text.starts_with(VAULT_HEADER) {
            self.refusal =
                Some(Error::unsupported(format!("{origin}:1: Ansible Vault is not supported")).hint(EXPORT_HINT));
            return Ok(());
        }
        let variables = yaml::document("variables", &text, &origin)?.entries()?;
        self.variables.extend(variables.into_iter().map(|variable| (variable.key.clone(), variable)));
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if depth == MAX_FOLDER_DEPTH {
            return Err(
                Error::config(format!("folders are nested more than {MAX_FOLDER_DEPTH} deep")).at(folder.display())
            );
        }
        let is_wanted = |path: &PathBuf| ending(path).is_empty() || (ENDINGS.contains(&ending(path)) && !path.is_dir());
        flat::paths_in(folder)?.into_iter().filter(is_wanted).try_for_each(|path| self.add(&path, depth + 1))
    }
}
