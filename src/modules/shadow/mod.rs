//! Salt's `shadow` module: password hashes and their ageing.

pub mod functions;
