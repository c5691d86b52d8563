//! Salt's `system` module: restarting and stopping the machine, its clock and its description.

mod functions;
mod machine;
