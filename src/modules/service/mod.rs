//! Salt's `service` module: services, under systemd, OpenRC or SysV init.

mod functions;
mod states;
pub mod system;
