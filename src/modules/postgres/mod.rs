//! Salt's `postgres` functions and `postgres_*` states, through psql.

mod functions;
mod states;
pub mod system;
