//! Salt's `pkgrepo` module.

mod functions;
mod states;
mod system;
