//! Salt's `dig` and `dnsutil` modules: the addresses of a name.

pub mod functions;
