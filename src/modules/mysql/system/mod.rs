//! What the server has, and the statements that change it.

pub mod accounts;
mod answers;
pub mod databases;
pub mod grants;
mod server;

pub use server::{Connection, Server, identifier, literal};
