//! The `beacon` states.

use super::config;
use super::edits::{self, beacon, open};
use crate::base::{Map, Result, Value};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};
use crate::modules::tables::{Edit, Entries};

states! {
    struct Named {
        /// The beacon's name.
        name: String,
        /// Also have it so in `minion.d/beacons.conf`, so that it outlasts a restart.
        save: bool = false,
    }

    /// Have a beacon on the running minion.
    struct Present as "beacon.present", Reads {
        beacon: Named,
        /// Its configuration.
        options: Keywords,
    }

    /// Have no such beacon.
    struct Absent as "beacon.absent", Reads { beacon: Named }

    /// Have a beacon enabled.
    struct Enabled as "beacon.enabled", Reads { beacon: Named }

    /// Have a beacon disabled.
    struct Disabled as "beacon.disabled", Reads { beacon: Named }
}

impl Named {
    fn needs_saving(&self, probe: &Probe, entries: &Entries) -> Result<bool> {
        Ok(self.save && !entries.is_saved(probe, &self.name)?)
    }

    fn plan(&self, mut edit: Edit, done: String) -> Check<Edit> {
        (edit.is_saved, edit.done) = (self.save, done);
        if self.save {
            edit.pending += &format!("\nBeacon {} would be saved", self.name);
            edit.done += &format!("\nBeacon {} saved", self.name);
        }
        edit.into_check()
    }

    fn check_switch(&self, probe: &Probe, is_on: bool) -> Result<Check<Edit>> {
        let (name, entries) = (&self.name, open(probe)?);
        let absent = format!("{name} not a configured beacon");
        Ok(match beacon(&entries, name) {
            None if is_on => Check::Unmet { preview: Outcome::pending(&absent, Map::new()), why: absent },
            None => Check::Satisfied(absent),
            Some(given) if config::is_enabled(given) == is_on && !self.needs_saving(probe, &entries)? => {
                Check::Satisfied(format!("Job {name} in correct state"))
            }
            Some(_) if is_on => {
                let edit = edits::switch(entries, name, true)?;
                config::check_one(name, &edit.value)?;
                self.plan(edit, format!("Enabled {name} from beacons"))
            }
            Some(_) => self.plan(edits::switch(entries, name, false)?, format!("Disabled beacon {name}.")),
        })
    }
}

impl State for Present {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        let name = &self.beacon.name;
        let wanted: Value = self.options.to_map().into_iter().map(|option| Map::from_iter([option])).collect();
        config::check_one(name, &wanted)?;
        let entries = open(probe)?;
        let is_kept = !self.beacon.needs_saving(probe, &entries)?;
        Ok(match beacon(&entries, name).map(|old| edits::is_same(old, &wanted)) {
            Some(true) if is_kept => Check::Satisfied(format!("Job {name} in correct state")),
            Some(true) => {
                let (pending, done) = (format!("Job {name} in correct state"), String::new());
                let edit = entries.edit(name, wanted, true)?.worded(pending.clone(), done, "saved");
                self.beacon.plan(edit, pending)
            }
            Some(false) => self.beacon.plan(edits::put(entries, name, wanted)?, format!("Modifying {name} in beacons")),
            None => self.beacon.plan(edits::put(entries, name, wanted)?, format!("Adding {name} to beacons")),
        })
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        config::check_fully(cx, &edit.name, &edit.value)?;
        edit.apply(cx, changes)
    }
}

impl State for Absent {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        let (name, entries) = (&self.beacon.name, open(probe)?);
        if beacon(&entries, name).is_none() && !self.beacon.needs_saving(probe, &entries)? {
            return Ok(Check::Satisfied(format!("{name} not configured in beacons")));
        }
        Ok(self.beacon.plan(edits::delete(entries, name)?, format!("Removed {name} from beacons")))
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}

impl State for Enabled {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        self.beacon.check_switch(probe, true)
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}

impl State for Disabled {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        self.beacon.check_switch(probe, false)
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}
