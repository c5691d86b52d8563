//! The two safeguards, which a later source of settings may add to but not lift.

use std::path::PathBuf;

use crate::base::config::Settings;
use crate::base::{Error, Result};

pub const LOG_KEY: &str = "audit_log";
pub const READ_ONLY_KEY: &str = "read_only";

/// Those of the configuration, the Saltfile and the flag: none replaces another.
pub fn logs(settings: &Settings) -> Result<Vec<PathBuf>> {
    // As from `--audit-log "$UNSET"`.
    if settings.was_typed(LOG_KEY) && settings.path(LOG_KEY)?.is_none() {
        return Err(Error::usage("--audit-log needs the name of a file"));
    }
    settings.every(LOG_KEY).filter_map(|setting| setting.path().transpose()).collect()
}

pub fn refuse_if_read_only(settings: &Settings, what: &str) -> Result<()> {
    if is_read_only(settings)? { Err(crate::base::Error::withheld(what)) } else { Ok(()) }
}

/// Once a source has turned it on, no later one turns it off.
pub fn is_read_only(settings: &Settings) -> Result<bool> {
    let mut turned_on = None;
    for setting in settings.every(READ_ONLY_KEY) {
        match (setting.flag()?, &turned_on) {
            (Some(true), None) => turned_on = Some(setting.place()),
            (Some(false), Some(place)) => return Err(setting.fault(format_args!("cannot lift what {place} sets"))),
            _ => {}
        }
    }
    Ok(turned_on.is_some())
}
