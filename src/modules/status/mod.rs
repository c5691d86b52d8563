//! Salt's `status` module: the state of the host, from /proc.

pub mod functions;
mod states;
