//! Salt's `sysctl` module: kernel parameters.

pub mod functions;
pub mod states;
pub mod system;
