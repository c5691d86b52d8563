//! Salt's `module` module: states that call execution functions.

mod states;
