//! Salt's `logrotate` module: the directives of logrotate's configuration.

mod functions;
mod states;
mod system;
