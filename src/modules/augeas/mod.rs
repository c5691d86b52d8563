//! Salt's `augeas` module, as 3006 has it: configuration files as a tree, through `augtool`.

mod functions;
mod states;
mod system;
