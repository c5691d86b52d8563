//! Salt's `cmd` module: run commands.

mod functions;
mod python;
mod states;
