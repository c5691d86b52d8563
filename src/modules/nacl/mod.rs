//! Salt's `nacl` functions: values for the nacl renderer.

mod functions;
