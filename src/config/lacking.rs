//! Finds the settings that ask for something which a daemon does not do.

use super::Settings;
use crate::value::{Error, Value};

/// A key, the one value besides an empty one that changes nothing, and what would follow from ignoring it.
pub type Row = (&'static str, Option<&'static str>, &'static str);

/// A complaint for each.
pub fn in_use<'a>(settings: &'a Settings, rows: &'a [Row]) -> impl Iterator<Item = Error> {
    rows.iter().filter_map(|(key, harmless, outcome)| {
        let setting = settings.get(key).filter(|setting| asks_for_something(key, &setting.node.to_value()))?;
        let is_harmless = |item: &String| harmless.is_some_and(|harmless| item.trim().eq_ignore_ascii_case(harmless));
        let is_in_use = !setting.list().is_ok_and(|items| items.iter().all(is_harmless));
        is_in_use.then(|| setting.fault(format_args!("is not supported: {outcome}")))
    })
}

/// Every salt-minion saves a schedule of its own housekeeping, in `minion.d/_schedule.conf`.
fn asks_for_something(key: &str, value: &Value) -> bool {
    let is_users = |name: &Value| name.as_str().is_none_or(|name| name != "enabled" && !name.starts_with("__"));
    match value.as_map().filter(|_| key == "schedule") {
        Some(jobs) => jobs.keys().any(is_users),
        None => value.is_truthy(),
    }
}
