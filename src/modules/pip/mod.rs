//! Salt's `pip` module.

pub mod functions;
pub mod states;
pub mod system;
