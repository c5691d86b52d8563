//! Salt's `saltutil` module: a minion's running jobs, and what it remembers between jobs.

pub mod functions;
pub mod states;
mod sync;
