//! Salt's `state` module: what its functions share.

pub mod functions;
