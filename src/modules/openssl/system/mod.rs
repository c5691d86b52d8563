//! Keys, DER and PEM.

pub mod der;
pub mod keys;
pub mod pem;
