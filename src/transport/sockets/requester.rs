//! The connection on which a minion asks its master.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::time::timeout;

use super::connector::{Connector, Protocol, broken, silent};
use super::framing::{Framing, Side};
use super::stream::{Connection, refusal};
use super::tcp::Tcp;
use super::zmq::ZeroMq;
use crate::base::Result;

/// Asks one question at a time.
pub struct Requester {
    connection: Connection,
    protocol: Protocol,
}

impl Requester {
    pub async fn connect(connector: &Connector, master: (&str, SocketAddr), limit: Duration) -> Result<Self> {
        let opening = async {
            match connector.protocol {
                Protocol::ZeroMq => connector.open::<ZeroMq>(master, Side::Requester, limit, None).await,
                Protocol::Tcp => connector.open::<Tcp>(master, Side::Requester, limit, None).await,
            }
        };
        Ok(Self {
            connection: timeout(limit, opening).await.map_err(|_| silent(limit))??,
            protocol: connector.protocol,
        })
    }

    /// After an error a late reply may still come, so the requester must not be used again.
    pub async fn ask(&mut self, question: Vec<u8>, limit: Duration) -> Result<Vec<u8>> {
        self.connection.allow(limit);
        let asking = async {
            match self.protocol {
                Protocol::ZeroMq => exchange::<ZeroMq>(&mut self.connection, question).await,
                Protocol::Tcp => exchange::<Tcp>(&mut self.connection, question).await,
            }
        };
        timeout(limit, asking).await.map_err(|_| silent(limit))?.map_err(broken)
    }
}

async fn exchange<F: Framing>(
    Connection { reader, writer }: &mut Connection,
    question: Vec<u8>,
) -> io::Result<Vec<u8>> {
    writer.send_after(F::lead(None, question.len()), &question).await?;
    drop(question);
    F::read_message(reader, writer, &mut ()).await?.body.ok_or_else(|| refusal("message too large"))
}
