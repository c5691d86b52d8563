//! `status.*` states, which only look.

use std::convert::Infallible;

use super::functions::{loadavg, matching_ids};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Probe, State, states};
use crate::modules::common::{Given, observed};

states! {
    /// Fail unless the load is within limits.
    struct Load as "status.loadavg", Reads {
        /// `1-min`, `5-min` or `15-min`.
        name: String,
        /// The highest.
        maximum: Given<String> = None,
        /// The lowest.
        minimum: Given<String> = None,
    }

    /// Fail unless a process runs.
    struct Process as "status.process", Reads {
        /// A pattern for its command line.
        name: String,
    }
}

impl State for Load {
    type Plan = Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Infallible>> {
        let number =
            |text: &String| text.parse::<f64>().map_err(|_| Error::invocation(format!("'{text}' is not a number")));
        let data = loadavg(&probe.host().kernel_file("/proc/loadavg")?).shift_remove(&*self.name);
        let data =
            data.ok_or_else(|| Error::execution(format!("Requested load average {} not available ", self.name)))?;
        let load = number(&data.to_string())?;
        Ok(match (&self.minimum.0, &self.maximum.0) {
            (Some(least), _) if load < number(least)? => {
                observed(false, format!("Load avg is below minimum of {least} at {data}"), data)
            }
            (_, Some(most)) if load > number(most)? => {
                observed(false, format!("Load avg above maximum of {most} at {data}"), data)
            }
            _ => observed(true, "Load avg in acceptable range".into(), data),
        })
    }

    fn apply(&self, never: Infallible, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}

impl State for Process {
    type Plan = Infallible;

    fn check(&self, probe: &Probe) -> Result<Check<Infallible>> {
        let (name, ids) = (&self.name, matching_ids(probe.host(), &Regex::new(&self.name)?)?);
        Ok(match ids.is_empty() {
            true => observed(false, format!("Process signature \"{name}\" not found "), Map::new().into()),
            false => observed(true, format!("Process signature \"{name}\" was found "), ids.join("\n").into()),
        })
    }

    fn apply(&self, never: Infallible, _: &Ctx, _: &mut Map) -> Result<String> {
        match never {}
    }
}
