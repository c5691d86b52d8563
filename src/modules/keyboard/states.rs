//! `keyboard.*` states.

use super::system::Keyboard;
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::common::not_yet_known;

states! {
    /// Have the console use a layout.
    struct System as "keyboard.system", Reads {
        /// Such as `us`.
        name: String,
    }

    /// Have X use a layout.
    struct Xorg as "keyboard.xorg", Reads { like: System }
}

impl System {
    fn compare(&self, keyboard: Keyboard, title: &str) -> Check<()> {
        let name = &self.name;
        match keyboard.layout() {
            Err(error) => not_yet_known(&error),
            Ok(layout) if layout == *name => Check::Satisfied(format!("{title} layout {name} already set")),
            Ok(_) => Check::Change((), Outcome::pending(format!("{title} layout {name} needs to be set"), Map::new())),
        }
    }

    fn set(&self, keyboard: Keyboard, title: &str, cx: &Ctx, changes: &mut Map) -> Result<String> {
        keyboard.set_layout(cx.host(), &self.name)?;
        *changes = map! { "layout" => &self.name };
        Ok(format!("Set {title} keyboard layout {}", self.name))
    }
}

impl State for System {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(self.compare(Keyboard::Console, "System"))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.set(Keyboard::Console, "system", cx, changes)
    }
}

impl State for Xorg {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(self.like.compare(Keyboard::X, "XOrg"))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.like.set(Keyboard::X, "XOrg", cx, changes)
    }
}
