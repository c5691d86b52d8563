//! Salt's `group` module: groups of users.

mod functions;
mod states;
