//! What `iptables.*` and `nftables.*` share.

use crate::engine::Keywords;
use crate::host::Observer;
use crate::host::settings::TextFile;
use crate::value::{Error, Map, Result};

/// The keywords of `build_rule`, less those that a state passes along with them.
pub fn rule_options(given: Keywords) -> Map {
    let mut options = given.into_map();
    options.retain(|key, _| !matches!(key.as_str(), Some("name" | "state" | "save")));
    options
}

pub fn read_saved(host: &Observer, path: &str) -> Result<String> {
    let file = Some(TextFile::open(host, path)?).filter(|file| file.exists);
    Ok(file.ok_or_else(|| Error::execution(format!("File not found: {path}")))?.text)
}
