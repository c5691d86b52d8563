//! Salt's `ip` functions and `network` states: the files that configure interfaces, routes and the host's name.

mod bond;
mod config;
mod debian;
mod edit;
mod functions;
mod redhat;
mod routes;
mod states;
mod system;
