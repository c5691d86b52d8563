//! The host's half of `natron bootstrap`. Only the minion payload links it: started as a thin, it installs itself.

mod disk;
mod install;
mod plan;
mod processes;
#[cfg(feature = "payload")]
mod program;
mod record;
mod remove;
mod salt_minion;
mod service;
mod sign_in;
pub mod steps;

#[cfg(feature = "payload")]
pub use program::main;
