//! `state.event` and `event.send`.

use std::path::PathBuf;

use super::{Entry, Run, Runner};
use crate::base::terminal::printable_line;
use crate::base::{Error, Map, Result, Value, json};
use crate::engine::{Unsupported, args};
use crate::master::autosign::fits;
use crate::master::bus::Event;
use crate::master::bus::sockets::{EventSender, Listener};

pub(super) const RUNNERS: &[Entry] = &[Entry::of::<Listen>(), Entry::of::<Fire>()];

args! {
    /// Print events as they come: the tag, a tab, and the data as JSON. Without a master, those of `natron ssh`.
    struct Listen as "state.event" {
        /// A glob or regular expression for the tags.
        tagmatch: String = "*",
        /// Stop after this many; -1 never stops.
        count: i64 = -1,
        /// Only count them.
        quiet: bool = false,
        /// The folder of the master's sockets.
        sock_dir: Option<PathBuf> = None,
        /// Sort and indent the data.
        pretty: bool = false,
        _node: Unsupported = "master",
    }

    /// Put an event on the bus.
    struct Fire as "event.send" {
        /// Its tag.
        tag: String,
        /// Its data.
        data: Option<Map> = None,
    }
}

impl Runner for Listen {
    fn run(self, run: &mut Run) -> Result<Value> {
        let listener = Listener::start(&self.sock_dir.map_or_else(|| run.settings.socket_dir(), Ok)?)?;
        log::info!("Listening for events");
        let style = json::Style {
            indent: self.pretty.then_some(4),
            sort_keys: self.pretty,
            escape: Some(|c| !c.is_ascii() || c == '\x7f'),
            ..json::Style::default()
        };
        let wanted = listener.events.iter().filter(|event| fits(&self.tagmatch, &event.tag));
        for event in wanted.take(usize::try_from(self.count).map_or(usize::MAX, |count| count.max(1))) {
            match event.data() {
                Ok(_) if self.quiet => {}
                Ok(data) => {
                    let tag = printable_line(&event.tag);
                    if !(run.print)(&format!("{tag}\t{}", json::to_string(&data, &style))) {
                        break;
                    }
                }
                Err(error) => log::warn!("{}: {error}", event.tag),
            }
        }
        Ok(Value::Null)
    }
}

impl Runner for Fire {
    fn run(self, run: &mut Run) -> Result<Value> {
        if self.tag.contains(char::is_control) {
            return Err(Error::invocation("a tag cannot hold control characters"));
        }
        let mut event_sender = EventSender::connect(&run.settings.socket_dir()?);
        event_sender.fire(&Event::new(self.tag, run.marked(self.data.unwrap_or_default())));
        run.has_failed = !event_sender.is_heard();
        Ok(event_sender.is_heard().into())
    }
}
