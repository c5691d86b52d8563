//! Salt's `alternatives` module: which program provides a generic name.

pub mod functions;
pub mod states;
pub mod system;
