//! Salt's `debconf` module: answers to the questions of Debian's packages.

mod functions;
mod states;
mod system;
