//! Salt's `ini` module: options and sections of INI files.

mod functions;
mod states;
mod system;
