//! Salt's `saltutil` module: a minion's running jobs, and what it remembers between jobs.

mod functions;
mod states;
pub mod sync;
