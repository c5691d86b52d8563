//! Salt's `hashutil` module: hashes, signatures and base64.

pub mod functions;
