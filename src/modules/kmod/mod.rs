//! Salt's `kmod` module: kernel modules.

mod functions;
mod states;
mod system;
