//! Salt's `schedule` functions and states: the jobs that a minion starts by itself.

mod edits;
mod functions;
mod states;
