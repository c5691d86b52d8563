//! `timezone.system`.

use super::system;
use crate::base::{Map, Result};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::common::text_grain;

states! {
    /// Set the system's time zone.
    ///
    /// Example:
    ///
    ///     Etc/UTC:
    ///       timezone.system
    struct System as "timezone.system", Reads {
        /// The zone, such as `Europe/Berlin`.
        name: String,
        /// Have the hardware clock keep UTC. If false, it is left as it is.
        utc: bool = true,
    }
}

struct TimezonePlan {
    zone: bool,
    clock: bool,
}

fn sentence(parts: [(bool, String); 2]) -> String {
    parts.into_iter().filter_map(|(applies, part)| applies.then_some(part)).collect::<Vec<_>>().join(", ")
}

impl State for System {
    type Plan = TimezonePlan;

    fn check(&self, probe: &Probe) -> Result<Check<TimezonePlan>> {
        let (name, host) = (&self.name, probe.host());
        let (zone, clock) = (!system::is_zone(host, name)?, self.utc && !system::clock_is_utc(host));
        if !zone && !clock {
            let parts =
                [(true, format!("Timezone {name} already set")), (self.utc, format!("UTC already set to {name}"))];
            return Ok(Check::Satisfied(sentence(parts)));
        }
        let parts = [(zone, format!("Timezone {name} needs to be set")), (clock, "UTC needs to be set to True".into())];
        Ok(Check::Change(TimezonePlan { zone, clock }, Outcome::pending(sentence(parts), Map::new())))
    }

    fn apply(&self, TimezonePlan { zone, clock }: TimezonePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        if zone {
            let family = text_grain(&Probe::new(cx), "os_family")?;
            system::set_zone(cx.host(), &family, &self.name).map_err(|error| error.at("Failed to set timezone"))?;
            changes.insert("timezone".into(), self.name.as_str().into());
        }
        if clock {
            system::set_clock(cx.host(), true).map_err(|error| error.at("Failed to set UTC to True"))?;
            changes.insert("utc".into(), true.into());
        }
        Ok(sentence([(zone, format!("Set timezone {}", self.name)), (clock, "Set UTC to True".into())]))
    }
}
