//! Salt's `http` functions and states: one request, or requests until one succeeds.

mod functions;
mod states;
