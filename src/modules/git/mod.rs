//! Salt's `git` module.

mod functions;
mod states;
pub mod system;
