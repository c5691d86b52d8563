//! Sends jobs to one subscriber.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::timeout;

use crate::master::bus::{self, ByteSize};
use crate::master::{Master, lock};
use crate::transport::serve::TOPIC_BYTES;
use crate::transport::sockets::{Connection, Framing, Reader, Side, Subscription, Writer, refusal};

const MOST_PREFIXES: usize = 8;
const PROOF_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Publication {
    /// With `zmq_filtering`, a copy goes out under each.
    pub topics: Option<BTreeSet<String>>,
    /// Where subscribers are known, only these get it.
    pub recipients: Option<HashSet<String>>,
    pub body: Vec<u8>,
}

impl ByteSize for Publication {
    fn bytes(&self) -> usize {
        self.body.len()
            + self.topics.iter().flatten().chain(self.recipients.iter().flatten()).map(String::len).sum::<usize>()
    }
}

pub async fn serve<F: Framing>(
    master: &Arc<Master>,
    mut connection: Connection,
    mut publications: bus::Subscription<Publication>,
) -> io::Result<()> {
    Box::pin(F::shake_hands(&mut connection, Side::Publisher)).await?;
    let Connection { mut reader, writer } = connection;
    let id =
        if F::KNOWS_SUBSCRIBERS { Some(Box::pin(identify::<F>(master, &mut reader, &writer)).await?) } else { None };
    let prefixes = Mutex::new(Vec::new());
    let listening = async {
        loop {
            if let Subscription::Prefix(prefix) = F::read_subscription(&mut reader, &writer).await? {
                let mut prefixes = lock(&prefixes);
                prefixes.extend(Some(prefix).filter(|prefix| prefix.len() <= TOPIC_BYTES));
                prefixes.truncate(MOST_PREFIXES);
            }
        }
    };
    let sending = async {
        while let Some(publication) = publications.next().await {
            let Publication { topics, recipients, body } = &*publication;
            let is_wanted = |topic: &&String| lock(&prefixes).iter().any(|prefix| topic.as_bytes().starts_with(prefix));
            let copies = match (&id, topics) {
                (Some(id), _) if recipients.as_ref().is_some_and(|ids| !ids.contains(id)) => Vec::new(),
                (None, Some(topics)) => topics.iter().filter(is_wanted).map(Some).collect(),
                _ => vec![None],
            };
            for topic in copies {
                writer.send_after(F::publication_lead(topic.map(|it| &**it), body.len()), body).await?;
            }
        }
        Err(refusal("it does not take its jobs"))
    };
    tokio::select! {
        ended = listening => ended,
        ended = sending => ended,
    }
}

async fn identify<F: Framing>(master: &Arc<Master>, reader: &mut Reader, writer: &Writer) -> io::Result<String> {
    let Subscription::Proof(proof) = timeout(PROOF_TIMEOUT, F::read_subscription(reader, writer)).await?? else {
        return Err(refusal("it does not say who it is"));
    };
    let own = master.clone();
    master.pools.quick.run(move || own.subscriber_of(&proof)).await.map_err(|error| refusal(&error.message))
}
