//! Salt's `ps` module: finding and signalling processes.

mod functions;
mod states;
