//! Salt's `network` module: the host's addresses, and sums on networks.

mod functions;
mod system;
