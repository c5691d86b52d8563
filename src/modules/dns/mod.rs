//! Salt's `dig` and `dnsutil` modules: the addresses of a name.

mod functions;
