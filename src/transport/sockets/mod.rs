//! The connections that carry Salt's messages, by ZeroMQ or by Salt's own TCP framing. Nothing here knows what the
//! bytes mean.
//!
//! A socket here is one connection: once that is lost, the caller decides whether and where to make another.

mod connector;
mod framing;
mod requester;
mod stream;
mod subscriber;
mod tcp;
#[cfg(test)]
mod tests;
pub mod tls;
mod zmq;

pub use connector::{Connector, Protocol};
pub use framing::{Framing, MAX_MESSAGE_BYTES, Message, Room, Side, Subscription};
pub use requester::Requester;
pub use stream::{Connection, Reader, Writer, refusal};
pub use subscriber::Subscriber;
pub use tcp::Tcp;
pub use zmq::ZeroMq;
