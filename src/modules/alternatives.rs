//! `alternatives.*`: which program provides a generic name.

use std::path::Path;

use crate::engine::{Ctx, Entry, Function, args};
use crate::value::{Result, Value};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<ShowCurrent>(), Entry::of::<CheckInstalled>()];

args! {
    /// Return the path that is chosen for a name, or False.
    struct ShowCurrent as "alternatives.show_current" {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Tell whether a path is the one chosen for a name.
    struct CheckInstalled as "alternatives.check_installed" {
        /// The generic name, such as `editor`.
        name: String,
        /// The program's path.
        path: String,
    }
}

fn chosen(cx: &Ctx, name: &str) -> Option<String> {
    cx.host().link_target(Path::new(&format!("/etc/alternatives/{name}"))).map(|path| path.display().to_string())
}

impl Function for ShowCurrent {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        Ok(chosen(cx, &self.name).map_or(false.into(), Value::Str))
    }
}

impl Function for CheckInstalled {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        Ok(chosen(cx, &self.name) == Some(self.path))
    }
}
