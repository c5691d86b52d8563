//! Salt's `iptables` module: the kernel's firewall, through iptables and ip6tables.

mod functions;
mod states;
pub mod system;
