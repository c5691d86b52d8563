//! Salt's `match` module: ask whether a target expression selects this host.

pub mod functions;
