//! `salt.wait_for_event`

use std::time::Instant;

use super::orchestrate;
use crate::base::pattern::glob_matches;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, Seconds, State, Unsupported, states};

states! {
    /// Wait until each of some hosts has sent an event.
    struct Wait as "salt.wait_for_event", Reads {
        /// A glob for the tag.
        name: String,
        /// The ids to wait for.
        id_list: OneOrMany<Value>,
        /// The key of an event's data that holds its id.
        event_id: String = "id",
        /// How long to wait.
        timeout: Seconds = 300,
        _node: Unsupported = "master",
    }
}

impl State for Wait {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let comment = format!("Orchestration would wait for event '{}'", self.name);
        Ok(Check::Change((), Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (started, mut awaited, mut seen) = (Instant::now(), self.id_list.0.clone(), Vec::new());
        let mut is_last = |tag: &str, data: &Value| {
            let id = data.get(&self.event_id).or_else(|| data.get("data")?.get(&self.event_id));
            if let Some(id) = id.filter(|_| glob_matches(&self.name, tag)) {
                seen.extend(awaited.extract_if(.., |it| id.as_list().map_or(it == id, |ids| ids.contains(it))));
            }
            awaited.is_empty()
        };
        let is_done = self.id_list.0.is_empty() || orchestrate(cx, |it| it.await_events(self.timeout.0, &mut is_last))?;
        if !seen.is_empty() {
            *changes = map! { "minions_seen" => seen };
        }
        if !is_done {
            return Err(Error::execution("Timeout value reached."));
        }
        Ok(format!("All events seen in {} seconds.", started.elapsed().as_secs_f64()))
    }
}
