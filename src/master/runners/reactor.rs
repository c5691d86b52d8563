//! `reactor.*`: the rules of the running master, asked for and changed over the bus.

use super::inquiry::ask_master;
use super::{Entry, Run, Runner};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ignored, OneOrMany, args};
use crate::master::audit;
use crate::master::bus::MANAGE_REACTOR;

pub(super) const RUNNERS: &[Entry] = &[Entry::of::<List>(), Entry::of::<Add>(), Entry::of::<Delete>()];

args! {
    struct Unused {
        _saltenv: Ignored = None,
    }

    /// List the running master's reactor rules.
    struct List as "reactor.list" { _unused: Unused }

    /// Add a rule, until the master stops.
    struct Add as "reactor.add" {
        /// A glob for tags.
        event: String,
        /// The reaction files.
        reactors: OneOrMany<String>,
        _unused: Unused,
    }

    /// Remove a rule, until the master stops.
    struct Delete as "reactor.delete" {
        /// Its glob.
        event: String,
        _unused: Unused,
    }
}

fn ask(run: &Run, action: &str, data: Map) -> Result<Value> {
    ask_master(run, &format!("{MANAGE_REACTOR}{action}"), data)
}

fn change(run: &mut Run, action: &str, data: Map) -> Result<Value> {
    if audit::is_read_only(&run.settings)? {
        return Err(Error::withheld("a change to the reactor"));
    }
    let result = ask(run, action, data)?.get("result").cloned().unwrap_or_default();
    run.has_failed |= !result.get("status").is_some_and(Value::is_truthy);
    Ok(result)
}

impl Runner for List {
    fn run(self, run: &mut Run) -> Result<Value> {
        Ok(ask(run, "list", Map::new())?.get("reactors").cloned().unwrap_or_default())
    }
}

impl Runner for Add {
    fn run(self, run: &mut Run) -> Result<Value> {
        change(run, "add", map! { "event" => self.event, "reactors" => self.reactors.0 })
    }
}

impl Runner for Delete {
    fn run(self, run: &mut Run) -> Result<Value> {
        change(run, "delete", map! { "event" => self.event })
    }
}
