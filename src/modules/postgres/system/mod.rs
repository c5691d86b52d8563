//! What PostgreSQL has, and the statements that change it.

pub mod clusters;
pub mod databases;
pub mod passwords;
pub mod privileges;
pub mod roles;
mod server;

pub use server::{Login, Row, Server, as_user, identifier, literal, program};
