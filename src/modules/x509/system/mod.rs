//! The documents, and the keys that sign them.

pub mod certificate;
pub mod containers;
pub mod crl;
pub mod der;
pub mod extensions;
pub mod issuing;
pub mod keys;
pub mod names;
pub mod pem;
pub mod policy;
pub mod request;
pub mod signed;
pub mod time;
