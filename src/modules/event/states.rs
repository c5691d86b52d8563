//! `event.*`: states that fire an event.

use crate::base::job::Argument;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};

states! {
    /// Fire an event.
    struct Send as "event.send" | "event.fire_master", Reads {
        /// Its tag.
        name: String,
        /// Its data.
        data: Option<Map> = None,
        /// Report it as a change.
        show_changed: bool = true,
        /// Further arguments of the function `event.send`.
        kwargs: Keywords,
    }

    /// Fire an event when a watched state has changed.
    struct Wait as "event.wait", Reads { event: Send }
}

impl State for Send {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(Check::Change((), Outcome::pending("Event would have been fired", self.changes())))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let own = [Argument::named("tag", &self.name), Argument::named("data", self.data.clone())];
        cx.call("event.send", own.into_iter().chain(self.kwargs.0.clone()).collect())?;
        *changes = self.changes();
        Ok("Event fired".into())
    }
}

impl Send {
    fn changes(&self) -> Map {
        if self.show_changed {
            map! { "tag" => &self.name, "data" => Value::from(self.data.clone()) }
        } else {
            Map::new()
        }
    }
}

impl State for Wait {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(Check::Satisfied(String::new()))
    }

    fn check_reaction(&self, probe: &Probe) -> Result<Check<()>> {
        self.event.check(probe)
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.event.apply((), cx, changes)
    }
}
