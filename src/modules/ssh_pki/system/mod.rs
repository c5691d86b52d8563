//! Keys, certificates, and the options that make one.

pub mod certificate;
pub mod issuing;
pub mod keys;
mod wire;
