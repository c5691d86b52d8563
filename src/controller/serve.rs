//! Answers what a running job asks for. Nothing here believes a host about who it is.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::Plan;
use super::access::Access;
use super::stream::Tap;
use crate::audit::Purpose;
use crate::engine::{Identity, MineAnswer, MineRequest, PROGRESS, PillarRequest};
use crate::fileserver::{Bundle, Wanted};
use crate::highstate::Account;
use crate::value::{Context, Error, Map, Result, Value};

const CHUNK_BYTES: u64 = 256 << 10;

/// Something that a job reports while it runs.
pub struct HostEvent {
    pub id: String,
    pub tag: String,
    pub data: Value,
}

/// Serves one host.
#[derive(Clone)]
pub struct Server {
    pub plan: Arc<Plan>,
    /// From the roster.
    pub identity: Arc<Identity>,
    /// With `--stream`.
    pub tap: Option<Tap>,
    pub access: Arc<Access>,
    pub account: Account,
    /// `None` for a host that is visited only for its mine.
    events: Option<mpsc::Sender<HostEvent>>,
}

impl Server {
    pub fn new(plan: Arc<Plan>, identity: Identity, events: Option<mpsc::Sender<HostEvent>>) -> Self {
        let identity = Arc::new(identity);
        let access = Access::new(plan.clone(), identity.clone()).into();
        Self { access, account: Account::default(), plan, identity, tap: None, events }
    }

    pub fn purpose(&self) -> Purpose {
        if self.events.is_some() { Purpose::Job } else { Purpose::Mine }
    }

    pub async fn gather(self, wanted: Wanted) -> Result<Bundle> {
        blocking(move || {
            let need = wanted.need.clone();
            let bundle = self.access.gather(wanted)?;
            let bytes: usize = bundle.parcels.iter().filter_map(|parcel| parcel.content.as_ref()).map(Vec::len).sum();
            self.note(format_args!("{need:?}, and hears of {} files, with {bytes} bytes", bundle.parcels.len()));
            Ok(bundle)
        })
        .await
    }

    pub async fn open(self, saltenv: String, path: String) -> Result<Option<File>> {
        self.note(format_args!("the file {path:?}"));
        blocking(move || self.access.open(&saltenv, &path)).await
    }

    pub async fn pillar(self, request: PillarRequest) -> Result<Map> {
        self.note(format_args!("its pillar"));
        blocking(move || Ok(self.access.pillar(request))).await
    }

    pub async fn mine(self, request: MineRequest) -> Result<MineAnswer> {
        self.note(format_args!("the mine"));
        let identity = &self.identity;
        match request {
            MineRequest::Get { .. } if self.events.is_none() => {
                Err(Error::execution("a mine function cannot read the mine"))
            }
            request => self.plan.mine.answer(&self.plan, identity, request).await,
        }
    }

    /// Each request costs a round trip.
    pub fn note(&self, what: std::fmt::Arguments) {
        log::debug!("{} asks for {what}", self.identity.id);
    }

    /// While the output is not being read, a progress bar's ticks are dropped, and other events wait.
    pub async fn event(self, tag: String, data: Value) {
        let (Some(events), is_tick) = (&self.events, tag == PROGRESS) else { return };
        let event = HostEvent { id: self.identity.id.clone(), tag, data };
        if is_tick { drop(events.try_send(event)) } else { drop(events.send(event).await) }
    }
}

/// Empty at the end of the file.
pub async fn next_chunk(file: Arc<File>) -> Result<Vec<u8>> {
    blocking(move || {
        let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
        file.take(CHUNK_BYTES).read_to_end(&mut bytes).map(|_| bytes).context(|| "cannot read the file")
    })
    .await
}

/// Keeps slow work off the threads that carry other hosts' connections.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|crash| Err(Error::protocol(format!("natron failed to answer the host: {crash}"))))
}
