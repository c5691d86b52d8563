//! Salt's `kmod` module: kernel modules.

pub mod functions;
pub mod states;
pub mod system;
