//! SSH connections: settings, host keys, authentication, jump hosts, channels, and the keeper of logins.
//! It never knows a job or a roster.

mod algorithms;
mod auth;
mod borrowed;
mod cache;
mod channel;
mod client;
mod config;
mod connection;
mod credentials;
mod files;
mod forward;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod handler;
mod host_keys;
mod jump;
pub mod keeper;
mod keeper_protocol;
mod keys;
mod known_hosts;
mod login;
mod openssh;
mod portable;
mod route;
mod session;
mod socket;
mod tcp;
#[cfg(test)]
mod tests;
mod throttle;

pub use channel::{Channel, Event};
pub use client::{Client, ClientSettings};
pub use config::{host_aliases, users_and_ports};
pub use connection::{Connection, Interactive};
pub use known_hosts::plain_hosts;
pub use login::{HostKeyPolicy, Identity, Login, Prompt, Transport};
pub use route::Route;
pub use session::Terminal;

const USE_OPENSSH: &str = "set `ssh_transport: openssh` to connect through the system's ssh";
