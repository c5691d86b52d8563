//! Salt's `gpg` module: keyrings, signatures and encryption, through the host's `gpg`.

mod functions;
mod states;
pub mod system;
