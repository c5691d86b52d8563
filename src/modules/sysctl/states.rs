//! `sysctl.present`.

use super::system::Parameter;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

states! {
    /// Set a kernel parameter, now and at boot.
    ///
    /// Example:
    ///
    ///     vm.swappiness:
    ///       sysctl.present:
    ///         - value: 10
    struct Present as "sysctl.present", Reads {
        /// Its name.
        name: String,
        /// Its value. Spaces and tabs between its parts count the same.
        value: Value,
        /// The file to keep it in: /etc/sysctl.d/99-salt.conf under systemd or on Debian 13, or else /etc/sysctl.conf.
        config: Option<String> = None,
    }
}

impl State for Present {
    type Plan = Parameter;

    fn check(&self, probe: &Probe) -> Result<Check<Parameter>> {
        let Self { name, value, config } = self;
        if matches!(value, Value::Null | Value::List(_) | Value::Map(_)) {
            return Err(Error::execution(format!("'value' must be text or a number, not {}", value.kind())));
        }
        let parameter =
            Parameter::examine(probe.host(), name, value.to_string().trim_end_matches('\n'), config.as_deref())?;
        let comment = match (parameter.is_live(), &parameter.stored) {
            (true, _) if parameter.is_stored() => {
                return Ok(Check::Satisfied(format!("Sysctl value {name} = {value} is already set")));
            }
            (true, _) => format!(
                "Sysctl value is currently set on the running system but not in a config file. \
                 Sysctl option {name} set to be changed to {value} in config file."
            ),
            (false, None) => format!("Sysctl option {name} set to be changed to {value}"),
            (false, Some(_)) => format!("Sysctl option {name} would be changed to {value}"),
        };
        let live = parameter.live.as_ref().filter(|_| !parameter.is_live());
        probe.note_preview(|| live.map(|live| format!("{name}: {live} -> {value}")));
        Ok(Check::Change(parameter, Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, parameter: Parameter, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Self { name, value, .. } = self;
        parameter.persist(cx.host()).map_err(|error| error.at(format!("Failed to set {name} to {value}")))?;
        *changes = map! { name => value.clone() };
        Ok(format!("Updated sysctl value {name} = {value}"))
    }
}
