//! `service.*`: which services the host has.

use crate::engine::{Ctx, Entry, Function, args};
use crate::value::Result;

pub const FUNCTIONS: &[Entry] = &[Entry::of::<Available>(), Entry::of::<Missing>()];

args! {
    /// Tell whether a service is installed.
    struct Available as "service.available" {
        /// Its name.
        name: String,
    }

    /// Tell whether a service is not installed.
    struct Missing as "service.missing" {
        /// Its name.
        name: String,
    }
}

impl Function for Available {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.host().has_service(&self.name)
    }
}

impl Function for Missing {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        Ok(!cx.host().has_service(&self.name)?)
    }
}
