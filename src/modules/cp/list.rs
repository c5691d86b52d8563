//! The functions of `cp` that copy nothing.

use std::collections::BTreeSet;

use super::environment;
use crate::engine::{Ctx, Function, Url, args};
use crate::value::{Map, Result, Value, map};

args! {
    /// Return a source's SHA-256 as `hsum` and `hash_type`, or nothing if there is no such file.
    pub struct HashFile as "cp.hash_file", Reads {
        /// A `salt://` or local source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
    }

    /// Return a source's mode, or nothing if there is no such file.
    pub struct StatFile as "cp.stat_file", Reads {
        /// A `salt://` or local source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
        /// Give the permissions as octal text, not the whole mode as a number.
        octal: bool = true,
    }

    /// List the files of an environment.
    pub struct ListMaster as "cp.list_master", Reads {
        /// The environment.
        saltenv: Option<String> = None,
        /// List only the paths that start with this.
        prefix: String = "",
    }

    /// List the folders of an environment.
    pub struct ListMasterDirs as "cp.list_master_dirs", Reads { scope: ListMaster }

    /// List the symbolic links of an environment, each with what it holds.
    pub struct ListMasterSymlinks as "cp.list_master_symlinks", Reads { scope: ListMaster }

    /// List the SLS files of an environment, by their dotted names.
    pub struct ListStates as "cp.list_states", Reads {
        /// The environment.
        saltenv: Option<String> = None,
    }

    /// List the environments.
    pub struct Envs as "cp.envs", Reads {}
}

impl Function for HashFile {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let url = Url::parse(&self.path, &environment(cx, self.saltenv))?;
        Ok(match cx.files.hash(&url)? {
            Some(info) => map! { "hsum" => info.sha256, "hash_type" => "sha256" }.into(),
            None if matches!(url, Url::Local(_)) => Map::new().into(),
            None => "".into(),
        })
    }
}

impl Function for StatFile {
    type Output = Option<Value>;

    fn call(self, cx: &Ctx) -> Result<Option<Value>> {
        let info = cx.files.hash(&Url::parse(&self.path, &environment(cx, self.saltenv))?)?;
        Ok(info.map(|info| if self.octal { format!("{:04o}", info.mode & 0o7777).into() } else { info.mode.into() }))
    }
}

impl Function for ListMaster {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let listing = cx.files.listing(&environment(cx, self.saltenv))?;
        Ok(listing.files_with_prefix(self.prefix.trim_matches('/')).iter().collect())
    }
}

impl Function for ListMasterDirs {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let listing = cx.files.listing(&environment(cx, self.scope.saltenv))?;
        Ok(listing.dirs.iter().filter(|dir| dir.starts_with(self.scope.prefix.trim_matches('/'))).collect())
    }
}

impl Function for ListMasterSymlinks {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let mut links = cx.files.listing(&environment(cx, self.scope.saltenv))?.symlinks.clone();
        links.retain(|path, _| path.to_string().starts_with(self.scope.prefix.trim_matches('/')));
        Ok(links)
    }
}

impl Function for ListStates {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        let listing = cx.files.listing(&environment(cx, self.saltenv))?;
        let states =
            listing.files.iter().filter_map(|path| path.strip_suffix("/init.sls").or(path.strip_suffix(".sls")));
        Ok(states.map(|path| path.replace('/', ".")).collect::<BTreeSet<_>>().into_iter().collect())
    }
}

impl Function for Envs {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        Ok(cx.files.environments()?.into_iter().collect())
    }
}
