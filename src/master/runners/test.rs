//! `test.*`: runners to try a client, a reactor or a rule with.

use super::{Entry, Run, Runner};
use crate::base::{Result, Value, map};
use crate::engine::{Keywords, Rest, Seconds, args};

pub(super) const RUNNERS: &[Entry] = &[Entry::of::<Arguments>(), Entry::of::<Sleep>()];

args! {
    /// Return the arguments.
    struct Arguments as "test.arg" | "test.raw_arg" {
        /// Any.
        args: Rest<Value>,
        /// Any.
        kwargs: Keywords,
    }

    /// Wait, and return `True`.
    struct Sleep as "test.sleep" {
        /// How many seconds.
        s_time: Seconds = 10,
    }
}

runners! {
    Arguments(it, _) => Result::Ok(map! { "args" => it.args.0, "kwargs" => it.kwargs.into_map() }),
    Sleep(it, _) => crate::engine::runtime::own_host().sleep(it.s_time.0).map(|()| true),
}
