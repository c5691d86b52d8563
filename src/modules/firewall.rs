//! What `iptables.*` and `nftables.*` share.

use crate::base::Value;
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Keywords, Outcome};
use crate::host::{Observer, TextFile};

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

pub fn pending<Plan>(plan: Plan, comment: String) -> Check<Plan> {
    Check::Change(plan, Outcome::pending(comment, Map::new()))
}

/// Salt's own key for a changed firewall.
pub fn changed(name: impl Into<Value>) -> Map {
    map! { "locale" => name.into() }
}
