//! Kept connections. The keeper is a background process that owns logins and relays their channels. A command
//! borrows a login from it, uses it like any other [`Connection`](super::Connection), and may leave one channel parked
//! there for the next command.
//!
//! A command opens one socket for its run, one for each login that it borrows, and one for each channel. So a slow
//! channel holds up no other, and the keeper sees a killed command at once.

mod client;
mod lease;
mod login_digest;
mod pool;
mod server;
mod state;

pub use client::{Keeper, close, list};
pub use server::{KEEPER_WORD, main};

pub use super::keeper_protocol::messages::{Choice, LoginRequest, Wake};
