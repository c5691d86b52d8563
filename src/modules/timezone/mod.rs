//! Salt's `timezone` module: the time zone and the hardware clock.

mod functions;
mod states;
mod system;
