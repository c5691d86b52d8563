//! `ssh_auth.*` and `ssh_known_hosts.*`.

mod auth;
mod known_hosts;
