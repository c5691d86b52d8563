//! `at.*` states.

use super::system::{self, Filter, Job, jobs};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, states};
use crate::modules::common::not_yet_known;

states! {
    /// Queue a command.
    struct Present as "at.present", Reads {
        /// The command, unless there is a `job`.
        name: String,
        /// When, such as `now + 1 hour`.
        timespec: String,
        /// A tag to find it by.
        tag: Option<String> = None,
        /// Who runs it.
        user: Option<String> = None,
        /// The command.
        job: Option<String> = None,
        /// Queue nothing while a job has that tag.
        unique_tag: bool = false,
    }

    /// Queue a command when something that it watches changes.
    struct Watch as "at.watch", Reads { present: Present }

    /// Remove jobs: with no further argument, all.
    struct Absent as "at.absent", Reads {
        _name: Ignored,
        /// Only the job with this number.
        jobid: Option<u32> = None,
        filter: Filter,
    }
}

impl Present {
    fn comment(&self, user: &str) -> String {
        format!("job {} added and will run {user}on {}", self.job.as_ref().unwrap_or(&self.name), self.timespec)
    }
}

impl State for Present {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        if self.unique_tag {
            let tag =
                self.tag.as_ref().ok_or_else(|| Error::execution("no tag provided and unique_tag is set to True"))?;
            match jobs() {
                Err(error) => return Ok(not_yet_known(&error)),
                Ok(all) if all.iter().any(|job| job.tag == *tag) => {
                    return Ok(Check::Satisfied(format!("atleast one job with tag {tag} exists.")));
                }
                Ok(_) => {}
            }
        }
        Ok(Check::Change((), Outcome::pending(self.comment(""), Map::new())))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let job = system::add(
            cx.host(),
            &self.timespec,
            self.job.as_ref().unwrap_or(&self.name),
            self.tag.as_deref(),
            self.user.as_deref(),
        )?;
        *changes = job.map_or(map! { "job" => "has run" }, |job| job.describe());
        Ok(self.comment(&self.user.as_ref().map(|user| format!("as {user} ")).unwrap_or_default()))
    }
}

crate::modules::common::waiting!(Watch, present: Present);

impl Absent {
    fn comment(&self, count: usize) -> String {
        match self.jobid {
            Some(number) => format!("job with id {number} {}", if count == 0 { "not present" } else { "was removed" }),
            None => format!("removed {count} job(s)"),
        }
    }
}

impl State for Absent {
    type Plan = Vec<Job>;

    fn check(&self, _: &Probe) -> Result<Check<Vec<Job>>> {
        let mut doomed = match jobs() {
            Ok(all) => all,
            Err(error) => return Ok(not_yet_known(&error)),
        };
        doomed.retain(|job| self.filter.admits(job) && self.jobid.is_none_or(|number| number == job.number));
        let preview = Outcome::pending(format!("{} job(s) would be removed", doomed.len()), Map::new());
        Ok(if doomed.is_empty() { Check::Satisfied(self.comment(0)) } else { Check::Change(doomed, preview) })
    }

    fn apply(&self, doomed: Vec<Job>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = map! { "removed" => system::remove(cx.host(), &doomed)? };
        Ok(self.comment(doomed.len()))
    }
}
