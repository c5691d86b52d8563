//! A roster type from the tree's `_roster`.

use super::{Draft, flat};
use crate::base::config::{Setting, Settings};
use crate::base::job::{Argument, Request};
use crate::base::{Error, Result, Value};
use crate::engine::extensions::Kind;
use crate::engine::fileserver::FileRoots;
use crate::engine::runtime::{self, LocalFiles};

/// `false` if there is no such type. It is asked for all hosts, and the target is then applied as to any roster.
pub fn read(name: &str, settings: &Settings, draft: &mut Draft) -> Result<bool> {
    let (function, files) = (format!("{name}.targets"), LocalFiles::of_master(FileRoots::read(settings)?.into()));
    let hosts = runtime::with_settings(settings, &Request::own(&function), &files, |cx| {
        let arguments = ["*", "glob"].map(Argument::positional);
        match cx.call_if_defined(Kind::Roster, &function, &arguments)? {
            None => cx.why_absent(Kind::Roster, &function).map_or(Ok(None), Err),
            Some((hosts, _)) => Ok(Some(hosts)),
        }
    });
    let origin = format!("the {name} roster");
    match hosts.map_err(|error| error.at(&origin))? {
        Some(hosts @ Value::Map(_)) => {
            flat::add_hosts(Setting::from_value("roster", &hosts, &origin), settings, draft).map(|()| true)
        }
        Some(other) => Err(Error::config(format!("{origin} must return a map of hosts, not {}", other.kind()))),
        None => Ok(false),
    }
}
