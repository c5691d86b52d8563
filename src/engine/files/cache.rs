//! Where a host keeps files between states and between runs.

use std::path::{Path, PathBuf};

use crate::base::{Error, Map, Result, Value};
use crate::engine::Identity;
use crate::host::Observer;
use crate::host::files::ScratchFolder;

pub fn cache_folder(Identity { opts, policy, .. }: &Identity) -> Result<PathBuf> {
    // A read-only job writes to no cache, and judges by the one that real runs use.
    if policy.leaves_no_trace && !policy.read_only && !opts.contains_key("cachedir") {
        return ScratchFolder::of_job();
    }
    lasting_cache_folder(opts)
}

/// The one that runs share.
pub fn lasting_cache_folder(opts: &Map) -> Result<PathBuf> {
    let usual = || match Observer.own_ids().0 {
        0 => Some("/var/cache/natron".into()),
        uid => Some(Path::new(&Observer.user_by_id(uid)?.home).join(".cache/natron")),
    };
    let folder = opts.get("cachedir").and_then(Value::as_str).map(PathBuf::from).or_else(usual);
    let homeless = || Error::execution("this user has no home for a cache").hint("set cachedir in minion_opts");
    folder.ok_or_else(homeless)
}
