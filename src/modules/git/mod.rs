//! Salt's `git` module.

pub mod functions;
pub mod states;
pub mod system;
