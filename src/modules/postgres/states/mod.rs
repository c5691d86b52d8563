//! The `postgres_*` states.

mod clusters;
mod databases;
mod extensions;
mod privileges;
mod roles;
mod sql;
