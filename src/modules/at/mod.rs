//! Salt's `at` module: commands that run once, later.

mod functions;
mod states;
mod system;
