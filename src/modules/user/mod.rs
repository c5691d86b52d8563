//! Salt's `user` module: user accounts.

pub mod functions;
pub mod states;
