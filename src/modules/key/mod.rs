//! Salt's `key` module: the fingerprints of a minion's keys.

mod functions;
