//! Kept connections. The keeper is a background process that owns logins and relays their channels. A command
//! borrows a login from it, uses it like any other [`Connection`](super::Connection), and may leave one channel parked
//! there for the next command.
//!
//! A command opens one socket for its run, one for each login that it borrows, and one for each channel. So a slow
//! channel holds up no other, and the keeper sees a killed command at once.

mod borrower;
mod lease;
mod messages;
mod pool;
mod portable;
mod server;
mod socket;
mod stamp;

pub use borrower::{Borrowed, Keeper, close, list};
pub use messages::{Choice, FromKeeper, ToKeeper, Wake, Wish};
pub use server::{KEEPER_WORD, main};
pub use socket::{Reader, Writer};
