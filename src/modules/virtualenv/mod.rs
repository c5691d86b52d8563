//! Salt's `virtualenv` module: Python's virtual environments.

pub mod functions;
pub mod states;
