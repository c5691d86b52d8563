//! Salt's `timezone` module: the time zone and the hardware clock.

pub mod functions;
pub mod states;
pub mod system;
