//! Salt's `data` module.

mod functions;
