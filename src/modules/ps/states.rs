//! `process.absent`

use super::functions::matching;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::procfs::Task;
use crate::modules::common::Given;

const NONE: &str = "No matching processes running";

states! {
    /// Signal the processes whose command line holds a text.
    struct Absent as "process.absent", Reads {
        /// The text.
        name: String,
        /// Only this user's.
        user: Value = None,
        /// The signal's number: 15 unless given.
        signal: Given<i32> = None,
    }
}

impl State for Absent {
    type Plan = Vec<Task>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<Task>>> {
        if self.name.trim().is_empty() {
            return Err(Error::execution("An empty name would signal every process"));
        }
        let tasks = matching(probe.host(), &self.name, &self.user)?;
        let preview = Outcome::pending(format!("{} processes will be killed", tasks.len()), Map::new());
        Ok(if tasks.is_empty() { Check::Satisfied(NONE.into()) } else { Check::Change(tasks, preview) })
    }

    fn apply(&self, tasks: Vec<Task>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let mut killed = Vec::new();
        for task in tasks {
            if cx.host().signal_task(&task, self.signal.0.unwrap_or(libc::SIGTERM))? {
                killed.push(task.pid);
                *changes = map! { "killed" => killed.clone() };
            }
        }
        Ok(if killed.is_empty() { NONE.into() } else { format!("Killed {} processes", killed.len()) })
    }
}
