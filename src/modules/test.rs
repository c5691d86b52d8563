//! `test.*`: check that a host answers, and see how arguments arrive.

use crate::engine::{Ctx, Entry, Function, args};
use crate::value::Result;

pub const FUNCTIONS: &[Entry] = &[Entry::of::<Ping>()];

args! {
    /// Return `True`, to show that the host can run functions.
    struct Ping as "test.ping" | "test.true" {}
}

impl Function for Ping {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        Ok(true)
    }
}
