//! What a command and the keeper say to each other, and the socket on which they say it.

pub mod messages;
pub mod socket;

pub use messages::{FromKeeper, ToKeeper};
pub use socket::{Reader, Writer};
