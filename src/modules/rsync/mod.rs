//! Salt's `rsync` module, as 3006 has it.

mod functions;
mod states;
mod system;
