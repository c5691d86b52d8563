//! Answers what a running job asks for. Nothing here believes a host about who it is.

use std::fs::File;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use super::access::{Access, Sources};
use super::blocking::blocking;
use super::stream::OutputSink;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::fileserver::{Bundle, Wanted};
use crate::engine::progress::RunProgress;
use crate::engine::{Attachment, Identity, MineAnswer, MineRequest, PROGRESS, PeerRequest, PillarRequest};
use crate::host::DEFAULT_MAX_OUTPUT;
use crate::master::audit::Purpose;
use crate::master::bus::{self, Event};

/// Something that a job reports while it runs.
pub struct HostEvent {
    pub id: String,
    pub tag: String,
    pub data: Value,
}

impl HostEvent {
    /// As a master would put it on its bus. `None` for progress, and for a tag that is not the host's to use.
    pub fn to_event(&self) -> Option<Event> {
        let Self { id, tag, data } = self;
        let data = match data {
            _ if tag == PROGRESS => return None,
            _ if !bus::is_open_to(id, tag) => {
                log::warn!("{id} may not fire an event with the tag {tag:.200}");
                return None;
            }
            Value::Map(data) if tag.starts_with("salt/beacon/") => data.clone().with("id", id.into()),
            _ => {
                map! { "id" => id, "tag" => tag, "data" => data.clone(), "cmd" => "_minion_event", "pretag" => Value::Null }
            }
        };
        Some(Event::new(tag, data))
    }
}

/// Answers a host's request to the mine.
pub type AskMine = Arc<dyn Fn(Arc<Identity>, MineRequest) -> BoxFuture<'static, Result<MineAnswer>> + Send + Sync>;

/// Has another host, or the controller, sign for a host.
pub type AskPeer = Arc<dyn Fn(String, PeerRequest) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

pub type Attachments = Vec<(Attachment, bytes::Bytes)>;

/// Serves one host.
#[derive(Clone)]
pub struct Server {
    /// From the roster.
    pub identity: Arc<Identity>,
    /// With `--stream`.
    pub sink: Option<OutputSink>,
    pub attachments: Attachments,
    pub access: Arc<Access>,
    pub progress: RunProgress,
    pub max_output: u64,
    mine: AskMine,
    peer: AskPeer,
    /// `None` for a host that is contacted only on another's behalf.
    events: Option<mpsc::Sender<HostEvent>>,
}

impl Server {
    pub fn new(
        sources: Arc<Sources>,
        mine: AskMine,
        peer: AskPeer,
        identity: Identity,
        events: Option<mpsc::Sender<HostEvent>>,
    ) -> Self {
        let (max_output, identity) = (identity.policy.max_output.unwrap_or(DEFAULT_MAX_OUTPUT), Arc::new(identity));
        let access = Access::new(sources, identity.clone()).into();
        let (progress, sink, attachments) = Default::default();
        Self { access, progress, max_output, mine, peer, identity, sink, attachments, events }
    }

    pub fn purpose(&self) -> Purpose {
        match (&self.events, &self.identity.published) {
            (Some(_), _) => Purpose::Job,
            (None, Some(_)) => Purpose::Peer,
            (None, None) => Purpose::Mine,
        }
    }

    pub async fn gather(self, wanted: Wanted) -> Result<Bundle> {
        blocking(move || {
            let need = wanted.need.clone();
            let bundle = self.access.gather(wanted)?;
            let bytes: usize =
                bundle.bundled_files.iter().filter_map(|bundled| bundled.content.as_ref()).map(Vec::len).sum();
            self.note(format_args!("{need:?}, and hears of {} files, with {bytes} bytes", bundle.bundled_files.len()));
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
        match request {
            MineRequest::Get { .. } if self.events.is_none() => {
                Err(Error::execution("a mine function cannot read the mine"))
            }
            request => (self.mine)(self.identity.clone(), request).await,
        }
    }

    pub async fn ask_peer(self, request: PeerRequest) -> Result<Value> {
        self.note(format_args!("{:.80} from {:.80}", request.function, request.target));
        if self.events.is_none() || !request.is_for_signing() {
            return Err(Error::execution("over SSH, a job's host may only ask another to sign a certificate"));
        }
        (self.peer)(self.identity.id.clone(), request).await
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
