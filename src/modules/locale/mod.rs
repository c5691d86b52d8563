//! Salt's `locale` module: the system's locale, and generating others.

mod functions;
mod states;
mod system;
