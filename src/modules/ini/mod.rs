//! Salt's `ini` module: options and sections of INI files.

pub mod functions;
pub mod states;
pub mod system;
