//! Salt's `ssh` module: authorized keys, known hosts, and the keys of the host and its users.

pub mod functions;
pub mod states;
pub mod system;
