//! SSH connections: settings, host keys, authentication, jump hosts and channels. Knows nothing of jobs.

mod algorithms;
mod auth;
mod cache;
mod channel;
mod client;
mod config;
mod connection;
mod files;
mod forward;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gate;
mod handler;
mod host_keys;
mod jump;
pub mod keeper;
mod keys;
mod known_hosts;
mod login;
mod openssh;
mod route;
mod session;
#[cfg(test)]
mod tests;
mod wire;

pub use channel::{Channel, Event};
pub use client::{Client, ClientSettings, Prompt};
pub use config::{host_aliases, users_and_ports};
pub use connection::Connection;
pub use known_hosts::plain_hosts;
pub use login::{HostKeyPolicy, Identity, Login, Transport};
pub use route::Route;

use crate::host::ssh::pattern;

const USE_OPENSSH: &str = "set `ssh_transport: openssh` to connect through the system's ssh";
