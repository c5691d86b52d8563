//! The host's `openssl`, for the modules that sign or check signatures.

pub mod system;
