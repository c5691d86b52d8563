//! `locale.*`: the system's locale, and those that are generated.

use super::functions::platform;
use super::system;
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

states! {
    /// Set the system's `LANG`.
    struct System as "locale.system", Reads {
        /// A locale, such as `en_US.UTF-8`.
        name: String,
    }

    /// Have a locale generated.
    struct Present as "locale.present", Reads {
        /// Its name, and perhaps its character map after a space.
        name: String,
    }
}

impl State for System {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let name = &self.name;
        system::check_name(name)?;
        Ok(if system::current(probe.host(), &platform(probe)?)? == *name {
            Check::Satisfied(format!("System locale {name} already set"))
        } else {
            Check::Change((), Outcome::pending(format!("System locale {name} needs to be set"), Map::new()))
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        system::set(cx.host(), &platform(&Probe::new(cx))?, &self.name)
            .map_err(|error| error.at("Failed to set system locale"))?;
        *changes = map! { "locale" => &self.name };
        Ok(format!("Set system locale {}", self.name))
    }
}

impl State for Present {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let name = &self.name;
        system::check_name(name)?;
        Ok(if system::is_available(probe.host(), name)? {
            Check::Satisfied(format!("Locale {name} is already present"))
        } else {
            Check::Change((), Outcome::pending(format!("Locale {name} needs to be generated"), Map::new()))
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, host) = (&self.name, cx.host());
        let failure = format!("Failed to generate locale {name}");
        match system::generate(host, &platform(&Probe::new(cx))?, name)? {
            None => Err(Error::execution(failure)),
            Some(reply) if !system::is_available(host, name)? => Err(Error::execution(reply.complaint()).at(failure)),
            Some(_) => {
                *changes = map! { "locale" => name };
                Ok(format!("Generated locale {name}"))
            }
        }
    }
}
