//! Salt's `state` module: what its functions share.

mod functions;
