//! Salt's `file` module.

pub mod functions;
pub mod states;
