//! Salt's `network` module: the host's addresses, and sums on networks.

pub mod functions;
pub mod system;
