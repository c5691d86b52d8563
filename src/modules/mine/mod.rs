//! Salt's `mine` module.

mod functions;
