//! Salt's `service` module: services, under systemd, OpenRC or SysV init.

pub mod functions;
pub mod states;
pub mod system;
