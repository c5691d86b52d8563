//! The daemon that takes jobs from Salt masters.

#[cfg(feature = "payload")]
mod program;
pub mod status;

#[cfg(feature = "payload")]
pub use program::main;
