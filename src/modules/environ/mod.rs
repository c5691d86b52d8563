//! Salt's `environ` module: natron's own environment variables.

mod functions;
mod states;
