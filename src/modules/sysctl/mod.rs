//! Salt's `sysctl` module: kernel parameters.

mod functions;
mod states;
mod system;
