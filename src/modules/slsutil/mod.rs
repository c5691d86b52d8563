//! Salt's `slsutil` module: tools for state files.

pub mod functions;
