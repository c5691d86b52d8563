//! Salt's `grains` module: read and store facts about the host.

pub mod functions;
mod states;
