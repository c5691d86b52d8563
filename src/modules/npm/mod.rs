//! Salt's `npm` module, as 3006 has it: Node's packages.

mod functions;
mod states;
mod system;
