//! The changes to a schedule that functions and states share.

use crate::base::schedule::{Entry, is_job};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Probe, args};
use crate::host::minion_socket::Table;
use crate::modules::tables::{Edit, Entries};

args! {
    pub struct Saving {
        /// Also write the change to `minion.d/_schedule.conf`, so that it outlasts a restart.
        pub persist: bool = true,
        /// Change only that file, for a minion that is not running.
        pub offline: bool = false,
    }
}

pub fn open(probe: &Probe, offline: bool) -> Result<Entries> {
    if offline { Entries::of_configuration(probe, Table::Schedule) } else { Entries::of_minion(probe, Table::Schedule) }
}

pub fn job<'e>(entries: &'e Entries, name: &str) -> Option<&'e Value> {
    entries.get(name).filter(|_| is_job(name))
}

/// Of a job, or of the whole schedule.
pub fn is_enabled(keys: &Value) -> bool {
    keys.get("enabled").is_none_or(|flag| flag.is_null() || flag.is_truthy())
}

/// A job as it is saved, from the keywords of `schedule.add`.
pub fn build(name: &str, keywords: Map) -> Result<Value> {
    if name.is_empty() || !is_job(name) {
        return Err(Error::invocation(format!("{name:?} cannot be the name of a job")));
    }
    let mut item = map! { "name" => name, "enabled" => true, "jid_include" => true, "maxrunning" => 1 };
    for (key, value) in keywords.into_iter().filter(|(_, value)| !value.is_null()) {
        let key = match key.as_str() {
            Some("args" | "kwargs") => {
                return Err(Error::invocation(format!("`{key}` is not supported here")).hint(format!("use job_{key}")));
            }
            Some("job_args") => "args".into(),
            Some("job_kwargs") => "kwargs".into(),
            _ => key,
        };
        item.insert(key, value);
    }
    let item = item.into();
    Entry::read(name, &item).map(|_| item)
}

/// Whether both mean the same job, however they spell it.
pub fn is_same(name: &str, old: &Value, new: &Value) -> bool {
    Entry::read(name, old) == Entry::read(name, new)
}

impl Saving {
    /// Adds the job, or replaces it.
    pub fn put(&self, entries: Entries, name: &str, item: Value) -> Result<Edit> {
        let (pending, done, change) = match job(&entries, name) {
            None => (
                format!("Job: {name} would be added to schedule."),
                format!("Added job: {name} to schedule."),
                Value::from("added"),
            ),
            Some(old) => (
                format!("Job: {name} would be modified in schedule."),
                format!("Modified job: {name} in schedule."),
                map! { "old" => old.clone(), "new" => item.clone() }.into(),
            ),
        };
        Ok(entries.edit(name, item, self.persist)?.worded(pending, done, change))
    }

    pub fn delete(&self, entries: Entries, name: &str) -> Result<Edit> {
        let (pending, done) =
            (format!("Job: {name} would be deleted from schedule."), format!("Deleted Job {name} from schedule."));
        Ok(entries.edit(name, Value::Null, self.persist)?.worded(pending, done, "removed"))
    }

    pub fn switch(&self, entries: Entries, name: &str, is_on: bool) -> Result<Edit> {
        let item = entries.get(name).and_then(Value::as_map).cloned().unwrap_or_default().with("enabled", is_on.into());
        let (word, title) = if is_on { ("enabled", "Enabled") } else { ("disabled", "Disabled") };
        let (pending, done) =
            (format!("Job: {name} would be {word} in schedule."), format!("{title} Job {name} in schedule."));
        Ok(entries.edit(name, item.into(), self.persist)?.worded(pending, done, word))
    }
}
