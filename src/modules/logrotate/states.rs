//! `logrotate.set`

use super::system::{Assignment, Configuration};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, states};
use crate::modules::common::not_yet_known;

states! {
    /// Have a directive set. The rest of the file stays as it is.
    struct Set as "logrotate.set", Reads { _name: Ignored, assignment: Assignment }
}

impl State for Set {
    type Plan = Configuration;

    fn check(&self, _: &Probe) -> Result<Check<Configuration>> {
        let (log, name, value) = self.assignment.parts()?;
        let configuration = match Configuration::open(&self.assignment.conf_file) {
            Ok(configuration) => configuration,
            Err(error) => return Ok(not_yet_known(&error)),
        };
        let subject = log.map_or(format!("Command '{name}'"), |log| format!("Block '{log}' command '{name}'"));
        let old = configuration.get(log, &name);
        if old == value {
            return Ok(Check::Satisfied(format!("{subject} already has value: {value}")));
        }
        let comment = format!("{subject} will be set to value: {value}");
        Ok(Check::Change(configuration, Outcome::pending(comment, map! { "old" => old, "new" => value })))
    }

    fn apply(&self, configuration: Configuration, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (log, name, value) = self.assignment.parts()?;
        configuration.set(cx.host(), (log, &name, &value))?;
        *changes = map! { "old" => configuration.get(log, &name), "new" => value.clone() };
        Ok(format!(
            "Set {}command '{name}' value: {value}",
            log.map(|log| format!("block '{log}' ")).unwrap_or_default()
        ))
    }
}
