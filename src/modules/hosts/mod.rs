//! Salt's `hosts` module: /etc/hosts, or the file that the `hosts.file` setting names.

pub mod functions;
pub mod states;
pub mod system;
