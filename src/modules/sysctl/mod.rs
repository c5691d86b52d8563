//! Salt's `sysctl` module: kernel parameters.

mod functions;
mod states;
pub mod system;
