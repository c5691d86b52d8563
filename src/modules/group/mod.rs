//! Salt's `group` module: groups of users.

pub mod functions;
pub mod states;
