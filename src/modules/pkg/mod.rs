//! Salt's `pkg` module: what is installed and on offer, and changing it. The states share the helpers here.

pub mod functions;
mod states;
pub mod system;
