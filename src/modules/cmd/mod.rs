//! Salt's `cmd` module: run commands.

pub mod functions;
pub mod states;
