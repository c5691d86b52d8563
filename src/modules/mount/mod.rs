//! Salt's `mount` module: mounted file systems, swap and fstab.

pub mod functions;
pub mod states;
pub mod system;
