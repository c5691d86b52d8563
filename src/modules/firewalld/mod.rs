//! Salt's `firewalld` module: zones and services.

mod functions;
mod states;
pub mod system;
