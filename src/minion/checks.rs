//! Whether a minion can run with its settings.

use crate::base::config::{Refusals, Role, Setting, Settings, Use};
use crate::base::{Map, Result, schedule};
use crate::host::Observer;
use crate::modules::beacons;

/// Looks at the settings for which `counts` holds. Returns what stops only some of the minion's jobs.
pub fn check_settings(settings: &Settings, counts: impl Fn(&Setting) -> bool) -> Result<Refusals> {
    let refusals = Refusals::find(settings.written().filter(|setting| counts(setting)), Role::Minion).of_served_host();
    refusals.admit(&[Use::Minion, Use::Jobs])?;
    for (key, check) in [("beacons", beacons::check as fn(&Map) -> Result<()>), ("schedule", schedule::check)] {
        if let Some(setting) = settings.get(key).filter(|setting| counts(setting)) {
            check(&settings.map(key)?).map_err(|error| error.at(format_args!("{}: `{key}`", setting.place())))?;
        }
    }
    let host = Observer;
    // Salt would become that user. One who is not root cannot, in Salt either.
    if let (Some(setting), Some(name)) = (settings.get("user"), settings.text("user")?)
        && counts(setting)
        && host.own_ids().0 == 0
        && host.user(&name).is_none_or(|user| user.uid != 0)
    {
        return Err(setting
            .fault("is not supported: jobs would run as root")
            .hint(format!("start the minion as {name}")));
    }
    Ok(refusals)
}
