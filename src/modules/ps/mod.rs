//! Salt's `ps` module: finding and signalling processes.

pub mod functions;
