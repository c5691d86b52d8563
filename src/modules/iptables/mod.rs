//! Salt's `iptables` module: the kernel's firewall, through iptables and ip6tables.

pub mod functions;
pub mod states;
pub mod system;
