//! The package files in a manager's cache.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::PathBuf;

use super::{Manager, Packages};
use crate::base::Result;
use crate::host::Observer;
use crate::modules::common::walk;

/// By name, then by version.
pub type Downloads = BTreeMap<String, BTreeMap<String, (PathBuf, Metadata)>>;

impl Packages {
    /// Those of these packages, or of all. Reading a file may take a process, so its name is looked at first.
    pub fn downloads(&self, names: &[String]) -> Result<Downloads> {
        let folders: &[&str] = match self.manager {
            Manager::Apt => &["/var/cache/apt"],
            Manager::Dnf => &["/var/cache/dnf", "/var/cache/libdnf5", "/var/cache/yum", "/var/cache/tdnf"],
            Manager::Zypper => &["/var/cache/zypp/packages"],
            Manager::Pacman | Manager::Apk => return Err(self.lacks("pkg.downloaded and pkg.list_downloaded")),
        };
        let stems: Vec<_> = names.iter().filter_map(|name| name.split([':', '.']).next()).collect();
        let mut all = Downloads::new();
        for folder in folders {
            for (path, info) in walk(&Observer, folder.as_ref(), None)? {
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                let is_wanted = file.ends_with(self.backend().file_suffix())
                    && (stems.is_empty() || stems.iter().any(|stem| file.starts_with(stem)))
                    && !path.parent().is_some_and(|folder| folder.ends_with("partial"));
                if let Some(Ok((name, version))) = is_wanted.then(|| self.backend().identify(self, &path)) {
                    all.entry(name).or_default().insert(version, (path, info));
                }
            }
        }
        Ok(all)
    }
}
