//! The changes to a minion's beacons that functions and states share.

use super::config::{merged, with_enabled};
use crate::base::{Error, Result, Value, diff, map};
use crate::engine::Probe;
use crate::host::minion_socket::Table;
use crate::modules::tables::{Edit, Entries};

pub fn open(probe: &Probe) -> Result<Entries> {
    Entries::of_minion(probe, Table::Beacons)
}

pub fn beacon<'e>(entries: &'e Entries, name: &str) -> Option<&'e Value> {
    entries.get(name).filter(|_| name != "enabled")
}

/// Whether both mean the same, in whatever order.
pub fn is_same(old: &Value, new: &Value) -> bool {
    let [old, new] = [old, new].map(|config| {
        let mut keys = merged(config);
        keys.entry("enabled".into()).or_insert(true.into());
        keys
    });
    old == new
}

/// Adds the beacon, or replaces it.
pub fn put(entries: Entries, name: &str, config: Value) -> Result<Edit> {
    if name.is_empty() || name == "enabled" {
        return Err(Error::invocation(format!("{name:?} cannot be the name of a beacon")));
    }
    let Some(old) = beacon(&entries, name) else {
        let (pending, done) = (format!("Beacon: {name} would be added."), format!("Added beacon: {name}."));
        return Ok(entries.edit(name, config, false)?.worded(pending, done, "added"));
    };
    let lines = |config| merged(config).iter().map(|(key, value)| format!("{key}:{value}\n")).collect::<String>();
    let changes = map! { "diff" => diff::of_bytes(lines(old).as_bytes(), lines(&config).as_bytes()) };
    let (pending, done) = (format!("Beacon: {name} would be modified."), format!("Modified beacon: {name}."));
    Ok(Edit { pending, done, changes, ..entries.edit(name, config, false)? })
}

pub fn delete(entries: Entries, name: &str) -> Result<Edit> {
    let (pending, done) = (format!("Beacon: {name} would be deleted."), format!("Deleted beacon: {name}."));
    Ok(entries.edit(name, Value::Null, false)?.worded(pending, done, "removed"))
}

pub fn switch(entries: Entries, name: &str, is_on: bool) -> Result<Edit> {
    let config = with_enabled(entries.get(name).unwrap_or(&Value::Null), is_on);
    let (word, title) = if is_on { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
    let (pending, done) = (format!("Beacon {name} would be {word}."), format!("{title} beacon {name} on minion."));
    Ok(entries.edit(name, config, false)?.worded(pending, done, word))
}
