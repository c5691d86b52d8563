//! Salt's `virtualenv` module: Python's virtual environments.

mod functions;
mod states;
