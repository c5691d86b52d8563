//! Salt's `archive` module: lists, packs and unpacks archives.

pub mod functions;
pub mod states;
