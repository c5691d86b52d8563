//! Salt's `apache` functions and states, with Debian's `apache_module`, `apache_site` and `apache_conf` as Salt 3006 has them.

mod functions;
mod states;
mod system;
