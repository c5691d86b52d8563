//! The functions of `cp` that copy nothing.

use std::collections::BTreeSet;

use super::environment;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Url, functions};

functions! {
    /// Return a source's SHA-256 as `hsum` and `hash_type`, or nothing if there is no such file.
    pub struct HashFile as "cp.hash_file", Reads => hash_file {
        /// A `salt://` or local source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
    }

    /// Return a source's mode, or nothing if there is no such file.
    pub struct StatFile as "cp.stat_file", Reads => stat_file {
        /// A `salt://` or local source.
        path: String,
        /// The source's environment.
        saltenv: Option<String> = None,
        /// Give the permissions as octal text, not the whole mode as a number.
        octal: bool = true,
    }

    /// List the files of an environment.
    pub struct ListMaster as "cp.list_master", Reads => list_master {
        /// The environment.
        saltenv: Option<String> = None,
        /// List only the paths that start with this.
        prefix: String = "",
    }

    /// List the folders of an environment.
    pub struct ListMasterDirs as "cp.list_master_dirs", Reads => list_master_dirs { scope: ListMaster }

    /// List the symbolic links of an environment, each with what it holds.
    pub struct ListMasterSymlinks as "cp.list_master_symlinks", Reads => list_master_symlinks { scope: ListMaster }

    /// List the SLS files of an environment, by their dotted names.
    pub struct ListStates as "cp.list_states", Reads => list_states {
        /// The environment.
        saltenv: Option<String> = None,
    }

    /// List the environments.
    pub struct Envs as "cp.envs", Reads => envs {}
}

fn hash_file(args: HashFile, cx: &Ctx) -> Result<Value> {
    let url = Url::parse(&args.path, &environment(cx, args.saltenv))?;
    Ok(match cx.files.hash(&url)? {
        Some(info) => map! { "hsum" => info.sha256, "hash_type" => "sha256" }.into(),
        None if matches!(url, Url::Local(_)) => Map::new().into(),
        None => "".into(),
    })
}

fn stat_file(args: StatFile, cx: &Ctx) -> Result<Option<Value>> {
    let info = cx.files.hash(&Url::parse(&args.path, &environment(cx, args.saltenv))?)?;
    Ok(info.map(|info| if args.octal { format!("{:04o}", info.mode & 0o7777).into() } else { info.mode.into() }))
}

fn list_master(args: ListMaster, cx: &Ctx) -> Result<Value> {
    let listing = cx.files.listing(&environment(cx, args.saltenv))?;
    Ok(listing.files_with_prefix(args.prefix.trim_matches('/')).iter().collect())
}

fn list_master_dirs(args: ListMasterDirs, cx: &Ctx) -> Result<Value> {
    let listing = cx.files.listing(&environment(cx, args.scope.saltenv))?;
    Ok(listing.dirs.iter().filter(|dir| dir.starts_with(args.scope.prefix.trim_matches('/'))).collect())
}

fn list_master_symlinks(args: ListMasterSymlinks, cx: &Ctx) -> Result<Map> {
    let mut links = cx.files.listing(&environment(cx, args.scope.saltenv))?.symlinks.clone();
    links.retain(|path, _| path.to_string().starts_with(args.scope.prefix.trim_matches('/')));
    Ok(links)
}

fn list_states(args: ListStates, cx: &Ctx) -> Result<Value> {
    let listing = cx.files.listing(&environment(cx, args.saltenv))?;
    let states = listing.files.iter().filter_map(|path| path.strip_suffix("/init.sls").or(path.strip_suffix(".sls")));
    Ok(states.map(|path| path.replace('/', ".")).collect::<BTreeSet<_>>().into_iter().collect())
}

fn envs(_: Envs, cx: &Ctx) -> Result<Value> {
    Ok(cx.files.environments()?.into_iter().collect())
}
