//! Salt's `dig` and `dnsutil` modules: DNS records, zone files and hosts files.

mod files;
mod functions;
mod records;
mod zone;
