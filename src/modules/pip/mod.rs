//! Salt's `pip` module.

pub mod functions;
mod states;
pub mod system;
