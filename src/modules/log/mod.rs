//! Salt's `log` module: write to the log from a template.

mod functions;
