//! The folders of `file_roots` or `pillar_roots` that do not exist. To take one for empty would apply states without
//! their files or their data.

use std::path::PathBuf;

use super::{Settings, files};
use crate::base::{Error, Result};

/// Each is an environment, its folder and the complaint.
#[derive(Clone, Debug, Default)]
pub struct MissingRoots(Vec<(String, PathBuf, Error)>);

impl MissingRoots {
    pub fn find(settings: &Settings, key: &str) -> Result<Self> {
        let mut missing = Vec::new();
        let roots = settings.get(key).filter(|roots| !roots.is_null());
        for environment in roots.map_or(Ok(Vec::new()), |roots| roots.entries())? {
            for folder in environment.list()? {
                let path = environment.locate(&folder);
                if !files::has_wildcard(&folder) && !folder.contains("__env__") && !path.is_dir() {
                    let fault = environment.fault(format_args!("of {key} has {folder}, which is not a folder"));
                    missing.push((environment.key.clone(), path, fault.hint("make it, or take it out of the list")));
                }
            }
        }
        Ok(Self(missing))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// It looks again, since a master runs on while the folder is made.
    pub fn refuse(&self, saltenv: &str) -> Result<()> {
        let still_missing = self.0.iter().find(|(name, folder, _)| name == saltenv && !folder.is_dir());
        still_missing.map_or(Ok(()), |(.., error)| Err(error.clone()))
    }
}
