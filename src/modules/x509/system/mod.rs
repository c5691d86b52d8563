//! The documents, and the keys that sign them.

pub mod certificate;
pub mod containers;
pub mod crl;
pub mod extensions;
pub mod issuing;
pub mod names;
pub mod policy;
pub mod request;
pub mod signed;
pub mod time;

pub use crate::modules::openssl::system::{der, keys, pem};
