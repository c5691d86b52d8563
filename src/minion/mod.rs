//! The daemon that takes jobs from Salt masters, and its [`installer`]. It never knows any one function.
//!
//! It has one thread. Each job gets a process ([`worker`]), which asks the daemon for what only a master has
//! ([`job_socket`]) and leaves its return in the [`outbox`].

mod beacons;
mod checks;
mod client;
mod clock;
mod config;
mod daemon;
mod delivery;
#[cfg(feature = "controller")]
mod direct;
mod duty;
mod files;
mod grains;
mod identity;
pub mod installer;
mod job_calls;
mod job_socket;
mod jobs;
mod link;
mod masters;
mod name;
mod outbox;
mod own_calls;
mod periodic;
mod probe;
#[cfg(feature = "payload")]
mod program;
mod publishes;
mod queue;
mod reconnect;
mod replay;
mod requests;
mod returns;
mod schedule;
mod served;
pub mod service;
mod state;
mod status;
mod table_socket;
mod tables;
#[cfg(test)]
mod tests;
mod worker;

pub use checks::check_settings;
pub use client::MasterClient;
pub use config::{Config, Master};
pub use daemon::{Daemon, run};
#[cfg(feature = "controller")]
pub use direct::OwnMaster;
pub use duty::Duty;
pub use identity::{id_file, identity, lasting_identity};
pub use jobs::RunJobs;
pub use link::Link;
pub use own_calls::call;
pub use probe::masters_that_refuse;
#[cfg(feature = "payload")]
pub use program::main;
pub use reconnect::keep_connected;
pub use requests::{announce_as, announce_start, refresh, refresh_pillar};
pub use state::{Minion, load_settings};
pub use worker::main_if_asked as worker_main;

const VERSION: &str = env!("CARGO_PKG_VERSION");
