//! Salt's `archive` module: lists, packs and unpacks archives.

mod functions;
mod states;
mod zip;
