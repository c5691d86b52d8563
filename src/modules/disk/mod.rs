//! Salt's `disk` module: how full the file systems are, and what is on a device.

mod functions;
mod status;
