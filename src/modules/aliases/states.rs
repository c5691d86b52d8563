//! `alias.*`.

use super::system::{self, Aliases};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, states};

states! {
    /// Have a mail alias lead to a target.
    struct Present as "alias.present", Reads {
        /// The name.
        name: String,
        /// Where its mail goes, or a list of such.
        target: OneOrMany<String>,
    }

    /// Have no such mail alias.
    struct Absent as "alias.absent", Reads {
        /// The name.
        name: String,
    }
}

impl State for Present {
    type Plan = (Aliases, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, target) = (&self.name, system::target(&self.name, &self.target.0)?);
        let aliases = Aliases::open(probe)?;
        if aliases.target(name).as_ref() == Some(&target) {
            return Ok(Check::Satisfied(format!("Alias {name} already present")));
        }
        let preview = Outcome::pending(format!("Alias {name} -> {target} is set to be added"), Map::new());
        Ok(Check::Change((aliases, target), preview))
    }

    fn apply(&self, (aliases, target): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        aliases.set(cx.host(), &self.name, Some(&target))?;
        *changes = map! { "alias" => &self.name };
        Ok(format!("Set email alias {} -> {target}", self.name))
    }
}

impl State for Absent {
    type Plan = Aliases;

    fn check(&self, probe: &Probe) -> Result<Check<Aliases>> {
        let (name, aliases) = (&self.name, Aliases::open(probe)?);
        if aliases.target(name).is_none() {
            return Ok(Check::Satisfied(format!("Alias {name} already absent")));
        }
        Ok(Check::Change(aliases, Outcome::pending(format!("Alias {name} is set to be removed"), Map::new())))
    }

    fn apply(&self, aliases: Aliases, cx: &Ctx, changes: &mut Map) -> Result<String> {
        aliases.set(cx.host(), &self.name, None)?;
        *changes = map! { "alias" => &self.name };
        Ok(format!("Removed alias {}", self.name))
    }
}
