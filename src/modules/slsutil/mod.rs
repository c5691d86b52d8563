//! Salt's `slsutil` module: tools for state files.

mod functions;
