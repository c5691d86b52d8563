//! Salt's `mount` module: mounted file systems, swap and fstab.

mod functions;
mod states;
mod system;
