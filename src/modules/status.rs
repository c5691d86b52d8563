//! `status.*`: the state of the host.

use crate::engine::{Ctx, Entry, Function, args};
use crate::render::salt_filters::format_now;
use crate::value::{Result, Value};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<Time>()];

args! {
    /// Return the local time.
    struct Time as "status.time" {
        /// As for `strftime`.
        format: String = "%A, %d. %B %Y %I:%M%p",
    }
}

impl Function for Time {
    type Output = Value;

    fn call(self, _: &Ctx) -> Result<Value> {
        format_now(&self.format)
    }
}
