//! The connection on which a minion asks its master.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::time::timeout;

use super::connection::{Connection, broken, silent, within_limit};
use super::zmtp::{self, Arrival, Header};
use crate::base::{Error, Result};

/// Asks one question at a time.
pub struct Requester(Connection);

impl Requester {
    pub async fn connect(peer: SocketAddr, limit: Duration) -> Result<Self> {
        let opening = Connection::open(peer, "DEALER", &["ROUTER", "REP", "DEALER"], limit);
        timeout(limit, opening).await.map_err(|_| silent(limit))?.map(Self)
    }

    /// After an error a late reply may still come, so the requester must not be used again.
    pub async fn ask(&mut self, question: Vec<u8>, limit: Duration) -> Result<Vec<u8>> {
        self.0.allow(limit);
        let reply = timeout(limit, self.exchange(question)).await.map_err(|_| silent(limit))?.map_err(broken)?;
        reply.ok_or_else(|| Error::protocol("a reply's frames have an unknown form"))
    }

    /// Each way, a message is an empty frame and then its body.
    async fn exchange(&mut self, question: Vec<u8>) -> io::Result<Option<Vec<u8>>> {
        self.0.writer.send(&zmtp::message(&[&[], &question])).await?;
        drop(question);
        if self.next_frame().await? != (Header { has_more: true, length: 0 }) {
            return Ok(None);
        }
        match self.next_frame().await? {
            body if body.has_more => Ok(None),
            body => self.0.reader.body(body).await.map(Some),
        }
    }

    async fn next_frame(&mut self) -> io::Result<Header> {
        loop {
            if let Arrival::Frame(header) = self.0.reader.next(&self.0.writer).await? {
                return within_limit(header);
            }
        }
    }
}
