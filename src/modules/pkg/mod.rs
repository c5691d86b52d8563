//! Salt's `pkg` module: what is installed and on offer, and changing it. The states share the helpers here.

mod functions;
mod states;
mod system;
