//! Salt's `mine` module.

pub mod functions;
