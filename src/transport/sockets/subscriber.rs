//! The connection on which a master's jobs arrive.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::connector::{Connector, Protocol, broken, lost, silent};
use super::framing::{Framing, Published, Side};
use super::stream::Connection;
use super::tcp::Tcp;
use super::zmq::ZeroMq;
use crate::base::Result;

/// A busy peer or network must not be taken for a dead one, however often it is pinged.
const LEAST_PING_TIMEOUT: Duration = Duration::from_secs(5);
/// Further messages wait at the sender.
const MAX_QUEUED_MESSAGES: usize = 16;

/// Receives every topic. It must live in a `LocalSet`.
pub struct Subscriber {
    published: mpsc::Receiver<Result<Published>>,
    /// Ends the connection when it is dropped.
    _task: JoinSet<()>,
}

impl Subscriber {
    /// `proof` says who subscribes. A publisher that does not answer a probe, sent every `ping`, counts as lost.
    pub async fn connect(
        connector: &Connector,
        master: (&str, SocketAddr),
        proof: &[u8],
        [limit, ping]: [Duration; 2],
    ) -> Result<Self> {
        let subscribing = async {
            match connector.protocol {
                Protocol::ZeroMq => Self::start::<ZeroMq>(connector, master, proof, [limit, ping]).await,
                Protocol::Tcp => Self::start::<Tcp>(connector, master, proof, [limit, ping]).await,
            }
        };
        timeout(limit, subscribing).await.map_err(|_| silent(limit))?
    }

    async fn start<F: Framing>(
        connector: &Connector,
        master: (&str, SocketAddr),
        proof: &[u8],
        [limit, ping]: [Duration; 2],
    ) -> Result<Self> {
        let idle = F::ping().is_none().then_some(ping);
        let mut connection = connector.open::<F>(master, Side::Subscriber, limit, idle).await?;
        let first = F::subscribe(&mut connection, proof).await.map_err(broken)?;
        let (queue, published) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let mut task = JoinSet::new();
        task.spawn_local(async move {
            if let Some(first) = first {
                let _ = queue.send(Ok(first)).await;
            }
            if let Err(cause) = pass_on::<F>(connection, &queue, ping).await {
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

async fn pass_on<F: Framing>(
    Connection { mut reader, writer }: Connection,
    queue: &mpsc::Sender<Result<Published>>,
    interval: Duration,
) -> io::Result<()> {
    let ping = F::ping();
    let silence = interval + interval.max(LEAST_PING_TIMEOUT);
    let reading = async {
        loop {
            if let Some(published) = F::read_publication(&mut reader, &writer, silence).await?
                && queue.send(Ok(published)).await.is_err()
            {
                return Ok(());
            }
        }
    };
    let pinging = async {
        let Some(ping) = &ping else { return std::future::pending().await };
        loop {
            sleep(interval).await;
            writer.send(ping).await?;
        }
    };
    tokio::select! {
        ended = reading => ended,
        ended = pinging => ended,
    }
}
