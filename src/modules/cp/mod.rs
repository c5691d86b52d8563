//! Salt's `cp` module: copies and describes source files.

pub mod functions;
