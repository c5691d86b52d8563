//! The `vault` functions that read secrets.

mod functions;
