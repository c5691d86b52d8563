//! Salt's `aliases` functions and `alias` states: mail aliases.

mod functions;
mod states;
mod system;
