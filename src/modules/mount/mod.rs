//! Salt's `mount` module: mounted file systems, swap and fstab.

mod functions;
mod states;
pub mod system;
