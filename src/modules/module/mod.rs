//! Salt's `module` module: states that call execution functions.

pub mod states;
