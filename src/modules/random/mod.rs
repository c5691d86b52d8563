//! Salt's `random` module: random values, and values that a seed fixes.

mod functions;
