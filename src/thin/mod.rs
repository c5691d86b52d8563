//! The program that runs jobs on a target, and the protocol that it speaks with the controller.
//! It never knows SSH: it has standard input and output.

mod bridge;
#[cfg(feature = "payload")]
mod cache;
#[cfg(feature = "payload")]
mod copy;
#[cfg(all(feature = "controller", any(test, fuzzing)))]
pub mod fuzzing;
#[cfg(feature = "payload")]
mod link;
#[cfg(feature = "payload")]
mod program;
pub mod protocol;
#[cfg(feature = "payload")]
mod resident;
pub mod transfer;

pub use bridge::{Channel, Notifier, read_frame};
#[cfg(feature = "payload")]
pub use {link::Link, program::main};

/// A cached thin's file name is this, then the start of its SHA-256.
pub const CACHED_PREFIX: &str = "thin-";
/// An unfinished upload's file name is this, then its run's nonce.
pub const UPLOAD_PREFIX: &str = "upload-";
