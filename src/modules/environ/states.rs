//! `environ.setenv`.

use super::functions::{SetOptions, variables};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::environ::functions::set;

states! {
    /// Set environment variables for the rest of the run.
    struct Setenv as "environ.setenv", Reads {
        /// The variable, unless `value` is a map.
        name: String,
        /// Text, False to clear it, or a map of variables.
        value: Value,
        manner: SetOptions,
    }
}

impl State for Setenv {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let wanted = match &self.value {
            Value::Str(_) | Value::Bool(false) => map! { &self.name => self.value.clone() },
            Value::Map(all) => all.clone(),
            _ => return Err(Error::execution("Environ value must be string, dict or False")),
        };
        let (all, now) = (self.manner.plan(probe.identity(), wanted)?, variables());
        let mut changes = all.clone();
        changes.retain(|name, value| now.get(name).unwrap_or(&Value::Null) != value);
        // Salt's dry run reports success either way.
        Ok(if changes.is_empty() {
            let comment = "Environ values are already set with the correct values";
            Check::Change(Map::new(), Outcome::settled(true, comment, changes))
        } else {
            Check::Change(all, Outcome::settled(true, "Environ values will be changed", changes))
        })
    }

    fn apply(&self, all: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if all.is_empty() {
            return Ok("Environ values were already set with the correct values".into());
        }
        *changes = set(cx, all)?;
        Ok("Environ values were set".into())
    }
}
