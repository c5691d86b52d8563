//! Salt's `pkgrepo` module.

pub mod functions;
pub mod states;
pub mod system;
