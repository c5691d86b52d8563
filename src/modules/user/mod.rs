//! Salt's `user` module: user accounts.

pub mod functions;
mod states;
