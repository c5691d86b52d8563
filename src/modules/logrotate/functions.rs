//! `logrotate.*`

use super::system::{Assignment, Configuration};
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, functions};

functions! {
    /// Return all directives, and those of each log.
    struct Show as "logrotate.show_conf", Reads => show {
        /// The main file.
        conf_file: String = "/etc/logrotate.conf",
    }

    /// Return a directive's value, or `False`.
    struct Get as "logrotate.get", Reads => get {
        /// A directive for all logs, or a log's path.
        key: String,
        /// One of that log's directives.
        value: Option<String> = None,
        of: Show,
    }

    /// Set a directive.
    struct Set as "logrotate.set" => set { assignment: Assignment }
}

fn show(args: Show, _: &Ctx) -> Result<Map> {
    Ok(Configuration::open(&args.conf_file)?.to_map())
}

fn get(Get { key, value, of }: Get, _: &Ctx) -> Result<Value> {
    Ok(Configuration::open(&of.conf_file)?.get(value.as_ref().map(|_| &*key), value.as_ref().unwrap_or(&key)))
}

fn set(Set { assignment }: Set, cx: &Ctx) -> Result<bool> {
    let (log, name, value) = assignment.parts()?;
    Configuration::open(&assignment.conf_file)?.set(cx.host(), (log, &name, &value)).map(|()| true)
}
