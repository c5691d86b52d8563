//! Salt's `blockdev` states, and the `disk` functions that format and tune a device.

mod functions;
mod states;
mod system;
