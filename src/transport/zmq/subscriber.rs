//! The connection on which a master's jobs arrive.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::BufReader;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, broken, lost, silent, within_limit};
use super::zmtp::{self, Arrival, refusal};
use crate::base::{Error, Result};

/// A busy peer or network must not be taken for a dead one, however often it is pinged.
const LEAST_PING_TIMEOUT: Duration = Duration::from_secs(5);
/// Further messages wait at the sender.
const MAX_QUEUED_MESSAGES: usize = 16;
const EVERY_TOPIC: &[u8] = &[1];

/// Receives every topic.
pub struct Subscriber {
    published: mpsc::Receiver<Result<Published>>,
    /// Ends the connection when it is dropped.
    _task: JoinSet<()>,
}

pub struct Published {
    pub topic: Option<Vec<u8>>,
    pub body: Vec<u8>,
}

impl Subscriber {
    /// Returns once the publisher has the subscription. One that does not answer a ping, sent at this interval, counts
    /// as lost.
    pub async fn connect(peer: SocketAddr, time_limit: Duration, ping: Duration) -> Result<Self> {
        let subscribing = async {
            let mut connection = Connection::open(peer, "SUB", &["PUB", "XPUB"], time_limit).await?;
            let first = connection.subscribe().await.map_err(broken)?;
            Ok::<_, Error>((connection, first))
        };
        let (connection, first) = timeout(time_limit, subscribing).await.map_err(|_| silent(time_limit))??;
        let (queue, published) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let mut task = JoinSet::new();
        task.spawn(async move {
            if let Some(first) = first {
                let _ = queue.send(Ok(first)).await;
            }
            if let Err(cause) = connection.pass_on(&queue, ping).await {
                let _ = queue.send(Err(broken(cause))).await;
            }
        });
        Ok(Self { published, _task: task })
    }

    /// Nothing is lost if this is dropped before it ends.
    pub async fn receive(&mut self) -> Result<Published> {
        self.published.recv().await.unwrap_or_else(|| Err(lost("it has ended")))
    }
}

impl Connection {
    /// ZeroMQ does not acknowledge a subscription, but it reads in order and answers pings. It may answer the first one
    /// before it has passed on what it read with it, so there are two. A job that arrives meanwhile is proof enough.
    async fn subscribe(&mut self) -> io::Result<Option<Published>> {
        self.writer.send(&zmtp::message(&[EVERY_TOPIC])).await?;
        for _ in 0..2 {
            self.writer.send(&zmtp::ping()).await?;
            let arrival = self.reader.next(&self.writer).await?;
            if let Some(published) = rest_of(arrival, &mut self.reader, &self.writer).await? {
                return Ok(Some(published));
            }
        }
        Ok(None)
    }

    async fn pass_on(self, queue: &mpsc::Sender<Result<Published>>, ping: Duration) -> io::Result<()> {
        let Self { mut reader, writer } = self;
        let reading = async {
            loop {
                let arrival = timeout(ping + ping.max(LEAST_PING_TIMEOUT), reader.next(&writer)).await??;
                if let Some(published) = rest_of(arrival, &mut reader, &writer).await?
                    && queue.send(Ok(published)).await.is_err()
                {
                    return Ok(());
                }
            }
        };
        let pinging = async {
            loop {
                sleep(ping).await;
                writer.send(&zmtp::ping()).await?;
            }
        };
        tokio::select! {
            ended = reading => ended,
            ended = pinging => ended,
        }
    }
}

/// The message that `arrival` begins; `None` for the answer to a ping.
async fn rest_of(
    mut arrival: Arrival,
    reader: &mut zmtp::Reader<BufReader<OwnedReadHalf>>,
    writer: &zmtp::Writer<OwnedWriteHalf>,
) -> io::Result<Option<Published>> {
    let mut topic = None;
    loop {
        match arrival {
            Arrival::Pong if topic.is_none() => return Ok(None),
            Arrival::Pong => {}
            Arrival::Frame(header) if header.has_more && topic.is_none() => {
                topic = Some(reader.small_body(header).await?)
            }
            Arrival::Frame(header) if !header.has_more => {
                return Ok(Some(Published { topic, body: reader.body(within_limit(header)?).await? }));
            }
            _ => return Err(refusal("it sent something other than a job")),
        }
        arrival = timeout(zmtp::GRACE, reader.next(writer)).await??;
    }
}
