//! ZeroMQ's wire protocol for both ends, and a minion's two kinds of socket. Nothing here knows what the bytes mean.
//!
//! A socket here is one connection: once that is lost, the caller decides whether and where to make another.

mod connection;
mod requester;
mod subscriber;
pub mod zmtp;

pub use requester::Requester;
pub use subscriber::Subscriber;
