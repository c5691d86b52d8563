//! Salt's `loop` states: call a function until its answer is right.

mod states;
