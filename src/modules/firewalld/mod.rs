//! Salt's `firewalld` module: zones and services.

mod functions;
mod states;
mod system;
