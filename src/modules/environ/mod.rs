//! Salt's `environ` module: natron's own environment variables.

pub mod functions;
pub mod states;
