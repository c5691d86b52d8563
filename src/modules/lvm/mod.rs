//! Salt's `lvm` module: physical volumes, volume groups and logical volumes.

mod functions;
mod states;
mod system;
