//! Salt's `cron` module: users' crontabs.

pub mod functions;
mod states;
pub mod system;
