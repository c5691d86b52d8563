//! Salt's `locale` module: the system's locale, and generating others.

pub mod functions;
pub mod states;
pub mod system;
