//! Salt's `sys` module: what the functions are, and what they take.

mod functions;
