//! Salt's `match` module: ask whether a target expression selects this host.

mod functions;
