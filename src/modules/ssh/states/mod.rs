//! `ssh_auth.*` and `ssh_known_hosts.*`.

pub mod auth;
pub mod known_hosts;
