//! Salt's `defaults` module: a formula's default values, and merging others over them.

mod functions;
