//! Salt's `log` module: write to the log from a template.

pub mod functions;
