//! The daemon that takes jobs from Salt masters.
//!
//! It has one thread and runs no function itself. Each job gets a process ([`worker`]), which asks the daemon for
//! what only a master has ([`desk`]) and leaves its return in the [`outbox`].

mod checks;
mod clock;
mod config;
mod courier;
mod daemon;
mod desk;
mod files;
mod grains;
mod identity;
mod intake;
mod link;
pub mod logger;
mod masters;
mod mine;
mod name;
mod outbox;
mod probe;
#[cfg(feature = "payload")]
mod program;
mod queue;
mod replay;
mod requests;
mod returns;
mod served;
pub mod service;
pub mod status;
#[cfg(test)]
mod tests;
mod worker;

pub use checks::check_settings;
pub use config::Master;
pub use daemon::{release_memory, run};
pub use identity::{id_file, identity};
pub use probe::masters_that_refuse;
#[cfg(feature = "payload")]
pub use program::main;
pub use worker::main_if_asked as worker_main;

const VERSION: &str = env!("CARGO_PKG_VERSION");
