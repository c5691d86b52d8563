//! Salt's `alternatives` module: which program provides a generic name.

mod functions;
mod states;
mod system;
