//! Salt's `debconf` module: answers to the questions of Debian's packages.

pub mod functions;
pub mod states;
pub mod system;
