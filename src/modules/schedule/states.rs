//! The `schedule` states.

use super::edits::{self, Saving, job, open};
use crate::base::{Map, Result};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};
use crate::modules::tables::{Edit, Entries};

states! {
    struct Job {
        /// The job's name.
        name: String,
        saving: Saving,
    }

    /// Have a job in the minion's schedule.
    struct Present as "schedule.present", Reads {
        job: Job,
        /// As for `schedule.add`.
        keys: Keywords,
    }

    /// Have no such job in the schedule.
    struct Absent as "schedule.absent", Reads { job: Job }

    /// Have a scheduled job enabled.
    struct Enabled as "schedule.enabled", Reads { job: Job }

    /// Have a scheduled job disabled.
    struct Disabled as "schedule.disabled", Reads { job: Job }
}

impl Job {
    /// Whether a restart would undo what the minion has, though it is to last.
    fn needs_saving(&self, probe: &Probe, entries: &Entries) -> Result<bool> {
        Ok(self.saving.persist && !entries.is_saved(probe, &self.name)?)
    }

    fn check_switch(&self, probe: &Probe, is_on: bool) -> Result<Check<Edit>> {
        let (name, entries) = (&self.name, open(probe, self.saving.offline)?);
        let absent = format!("Job {name} not present in schedule");
        Ok(match job(&entries, name) {
            None if is_on => Check::Unmet { preview: Outcome::pending(&absent, Map::new()), why: absent },
            None => Check::Satisfied(absent),
            Some(item) if edits::is_enabled(item) == is_on && !self.needs_saving(probe, &entries)? => {
                Check::Satisfied(format!("Job {name} in correct state"))
            }
            Some(_) => {
                let done = format!("{} job {name} from schedule", if is_on { "Enabled" } else { "Disabled" });
                Edit { done, ..self.saving.switch(entries, name, is_on)? }.into_check()
            }
        })
    }
}

impl State for Present {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        let Job { name, saving } = &self.job;
        let (item, entries) = (edits::build(name, self.keys.to_map())?, open(probe, saving.offline)?);
        let done = match job(&entries, name) {
            Some(old) if edits::is_same(name, old, &item) && !self.job.needs_saving(probe, &entries)? => {
                return Ok(Check::Satisfied(format!("Job {name} in correct state")));
            }
            Some(_) => format!("Modifying job {name} in schedule"),
            None => format!("Adding new job {name} to schedule"),
        };
        Ok(Edit { done, ..saving.put(entries, name, item)? }.into_check())
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}

impl State for Absent {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        let Job { name, saving } = &self.job;
        let entries = open(probe, saving.offline)?;
        if job(&entries, name).is_none() && !self.job.needs_saving(probe, &entries)? {
            return Ok(Check::Satisfied(format!("Job {name} not present in schedule")));
        }
        Ok(Edit { done: format!("Removed job {name} from schedule"), ..saving.delete(entries, name)? }.into_check())
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}

impl State for Enabled {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        self.job.check_switch(probe, true)
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}

impl State for Disabled {
    type Plan = Edit;

    fn check(&self, probe: &Probe) -> Result<Check<Edit>> {
        self.job.check_switch(probe, false)
    }

    fn apply(&self, edit: Edit, cx: &Ctx, changes: &mut Map) -> Result<String> {
        edit.apply(cx, changes)
    }
}
