//! Salt's `test` module: check that a host answers, and see how arguments and failures travel.

mod functions;
mod states;
