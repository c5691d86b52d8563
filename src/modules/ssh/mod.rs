//! Salt's `ssh` module: authorized keys, known hosts, and the keys of the host and its users.

mod functions;
mod states;
pub mod system;
