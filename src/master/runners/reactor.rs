//! `reactor.*`: the rules of the running master, asked for and changed over the bus.

use std::time::{Duration, Instant};

use super::{Entry, Run, Runner};
use crate::base::{Error, ErrorKind, Map, Result, Value, map, text};
use crate::engine::{Ignored, OneOrMany, args};
use crate::master::audit;
use crate::master::bus::sockets::{EventSender, Listener};
use crate::master::bus::{Event, MANAGE_REACTOR};

pub(super) const RUNNERS: &[Entry] = &[Entry::of::<List>(), Entry::of::<Add>(), Entry::of::<Delete>()];

const TIMEOUT: Duration = Duration::from_secs(5);
/// The answer to the first may come before the master has taken the listener on.
const ASK_EVERY: Duration = Duration::from_millis(200);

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
    let (folder, id, started) = (run.settings.socket_dir()?, Value::from(text::random_hex(8)?), Instant::now());
    let (listener, mut sender) = (Listener::start(&folder)?, EventSender::connect(&folder));
    let request = Event::new(format!("{MANAGE_REACTOR}{action}"), data.with("request", id.clone()));
    while sender.is_heard() && started.elapsed() < TIMEOUT {
        sender.fire(&request);
        let asked = Instant::now();
        while let Some(Ok(event)) =
            ASK_EVERY.checked_sub(asked.elapsed()).map(|left| listener.events.recv_timeout(left))
        {
            let data = event.tag.starts_with(MANAGE_REACTOR).then(|| event.data()).transpose()?;
            if let Some(data) = data.filter(|data| data.get("answers") == Some(&id)) {
                return Ok(data);
            }
        }
    }
    Err(Error::new(ErrorKind::Unreachable, "Reactor system is not running.").hint("start `natron master`"))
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
