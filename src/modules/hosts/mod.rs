//! Salt's `hosts` module: /etc/hosts, or the file that the `hosts.file` setting names.

mod functions;
mod states;
mod system;
