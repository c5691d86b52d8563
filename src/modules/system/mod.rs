//! Salt's `system` module: restarting and stopping the machine, its clock and its description.

pub mod functions;
pub mod machine;
