//! Salt's `cron` module: users' crontabs.

pub mod functions;
pub mod states;
pub mod system;
