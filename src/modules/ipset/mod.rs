//! Salt's `ipset` module: the kernel's sets of addresses and ports.

mod functions;
mod states;
mod system;
