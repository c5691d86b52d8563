//! What a keyring has, and what `gpg` says.

mod keyring;
pub mod keys;
pub mod signatures;

pub use keyring::{Keyring, Place, Said, scan};
