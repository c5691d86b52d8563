//! What a transport is: a way to lay requests, replies and jobs on a connection.

use std::io;
use std::time::Duration;

use super::stream::{Connection, Reader, Writer};

pub const MAX_MESSAGE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub enum Side {
    Requester,
    Responder,
    Subscriber,
    Publisher,
}

/// A request or a reply.
#[derive(Debug, PartialEq)]
pub struct Message {
    /// What the reply to it must repeat.
    pub head: Vec<u8>,
    /// `None` if it was too large, and has been read past.
    pub body: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq)]
pub struct Published {
    pub topic: Option<Vec<u8>>,
    pub body: Vec<u8>,
}

pub enum Subscription {
    /// To the topics that start so.
    Prefix(Vec<u8>),
    /// To the jobs of the minion that this message proves.
    Proof(Vec<u8>),
}

/// The memory that a message may take.
pub trait Room {
    /// Called with the size so far, before that much is read.
    async fn grow_to(&mut self, bytes: u64) -> io::Result<()>;
}

/// A minion has few connections, so the limit on each message is enough.
impl Room for () {
    async fn grow_to(&mut self, _: u64) -> io::Result<()> {
        Ok(())
    }
}

pub trait Framing: 'static {
    /// Whether a subscriber says who it is, and then gets only the jobs that are meant for it.
    const KNOWS_SUBSCRIBERS: bool;

    async fn shake_hands(connection: &mut Connection, side: Side) -> io::Result<()>;

    /// What goes before the body of a request, or with that request's `head` before its reply.
    fn lead(head: Option<&[u8]>, length: usize) -> Vec<u8>;

    async fn read_message(reader: &mut Reader, writer: &Writer, room: &mut impl Room) -> io::Result<Message>;

    /// Returns a job that has arrived meanwhile.
    async fn subscribe(connection: &mut Connection, proof: &[u8]) -> io::Result<Option<Published>>;

    async fn read_subscription(reader: &mut Reader, writer: &Writer) -> io::Result<Subscription>;

    fn publication_lead(topic: Option<&str>, length: usize) -> Vec<u8>;

    /// `None` for the answer to a ping. Where there are pings, `silence` is how long one may take.
    async fn read_publication(reader: &mut Reader, writer: &Writer, silence: Duration)
    -> io::Result<Option<Published>>;

    /// What a publisher answers, if there is such a thing.
    fn ping() -> Option<Vec<u8>>;
}
