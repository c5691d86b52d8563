//! Settings of Salt's minion that natron does not act on.

use crate::config::Settings;
use crate::config::lacking::{Row, in_use};
use crate::host::Observer;
use crate::value::Result;

/// Ignoring one of these would give jobs more rights than they were meant to have, or do something else than asked.
const REFUSED: &[Row] = &[
    ("disable_modules", None, "those modules would be usable"),
    ("disable_states", None, "those states would be usable"),
    ("file_client", Some("remote"), "the minion would take its files from the master"),
    ("id_function", None, "the minion would have another id"),
    ("minion_sign_messages", None, "a master may drop the returns"),
    ("module_executors", Some("direct_call"), "jobs would run directly"),
    ("ssl", None, "the connection would not use TLS"),
    ("sudo_user", None, "jobs would run as the minion's own user"),
    ("transport", Some("zeromq"), "natron speaks only zeromq"),
    ("whitelist_modules", None, "every module would be usable"),
];

const WARNED: &[Row] = &[
    ("beacons", None, "no beacon runs"),
    ("cache_jobs", None, "a return is kept only until a master has it"),
    ("engines", None, "no engine runs"),
    ("grains_refresh_every", None, "grains are refreshed only by jobs"),
    ("open_mode", None, "the master's key is still checked"),
    ("pass_to_ext_pillars", None, "those settings are not sent"),
    ("process_count_max", Some("-1"), "every job starts at once"),
    ("providers", None, "the usual modules are used"),
    ("reactor", None, "no reactor runs"),
    ("return", None, "returns go only to the master"),
    ("schedule", None, "no scheduled job runs"),
    ("source_address", None, "the system picks the address"),
    ("source_interface_name", None, "the system picks the address"),
    ("source_publish_port", None, "the system picks the port"),
    ("source_ret_port", None, "the system picks the port"),
    ("startup_states", None, "no state runs at the start"),
];

pub fn check(settings: &Settings) -> Result<()> {
    check_quietly(settings).map(|warnings| warnings.iter().for_each(|warning| log::warn!("{warning}")))
}

/// Returns the warnings.
pub fn check_quietly(settings: &Settings) -> Result<Vec<String>> {
    if let Some(refused) = in_use(settings, REFUSED).next() {
        return Err(refused.hint("remove the setting, or keep salt-minion on this host"));
    }
    let host = Observer;
    // Salt would become that user. One who is not root cannot, in Salt either.
    if let (Some(setting), Some(name)) = (settings.get("user"), settings.text("user")?)
        && host.own_ids().0 == 0
        && host.user(&name).is_none_or(|user| user.uid != 0)
    {
        return Err(setting
            .fault("is not supported: jobs would run as root")
            .hint(format!("start the minion as {name}")));
    }
    Ok(in_use(settings, WARNED).map(|ignored| ignored.to_string()).collect())
}
