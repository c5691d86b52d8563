//! Where a job's files, pillar and mine come from: the controller, a master, or this machine.

use std::io::Write;

use super::Grains;
use super::extensions::Index;
use super::remote::{Controller, RemoteHost};
use super::requests::{MineAnswer, MineRequest, PillarRequest, Refresh, Upload};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value};
use crate::engine::fileserver::{Bundle, TreeNeeds, Wanted};

/// The tag of the event that says which state is starting.
pub const PROGRESS: &str = "natron_progress";
/// The tag of the events from which a run that is cut short can still be reported.
pub const RUN: &str = "natron_run";
/// The tags of the events that carry a running command's standard output and error, as bytes.
pub const OUTPUT: [&str; 2] = ["natron_stdout", "natron_stderr"];

/// Does what [`Upstream::event`] does, from any thread.
pub type EventSink = std::sync::Arc<dyn Fn(&str, Value) + Send + Sync>;

/// What the command line gives a job over SSH beside its arguments, so that no log or store holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attachment {
    Input,
    Script,
}

impl Attachment {
    /// They are fetched as the files of this environment.
    pub const SALTENV: &str = "__attached__";

    pub fn name(self) -> &'static str {
        if self == Self::Input { "input" } else { "script" }
    }

    pub fn fetch(self, upstream: &dyn Upstream) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let is_found = upstream.fetch(Self::SALTENV, self.name(), &mut bytes)?;
        is_found.then_some(bytes).ok_or_else(|| Error::protocol(format!("the job has no {}", self.name())))
    }
}

pub trait Upstream {
    /// Streams `salt://path` into `sink`; `false` if there is no such file. Functions use [`super::Files`] instead.
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool>;

    /// Answers one need about files, perhaps with more than was asked for.
    fn gather(&self, wanted: Wanted) -> Result<Bundle>;

    /// The tree's extensions, where its files are at hand.
    fn extensions(&self, _needs: &TreeNeeds) -> Index {
        Index::default()
    }

    /// What `master_tops` gives this host: SLS names by environment.
    fn tops(&self, _grains: &dyn Grains) -> Result<Map> {
        Ok(Map::new())
    }

    /// On a master: the runners that one in Python may call.
    fn runner_names(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn runner(&self, name: &str, _arguments: Vec<Argument>) -> Result<Value> {
        Err(Error::unsupported(format!("only a runner can call the runner {name}")))
    }

    /// On a master or a controller, for work that is its own.
    #[cfg(feature = "controller")]
    fn orchestrator(&self) -> Option<&dyn super::orchestrator::Orchestrator> {
        None
    }

    /// Shows what Python has printed.
    fn printed(&self, text: &str) {
        log::info!("{text}");
    }

    /// Compiles this host's pillar. Its faults are under `_errors`, as in Salt.
    fn pillar(&self, _request: PillarRequest) -> Result<Map> {
        Err(Error::unsupported("there is no pillar here"))
    }

    /// Only `Get` has an answer.
    fn mine(&self, _request: MineRequest) -> Result<MineAnswer> {
        Err(Error::unsupported("there is no mine here"))
    }

    /// Has another host run a function, and returns its answer.
    fn ask_peer(&self, _request: super::PeerRequest) -> Result<Value> {
        Err(Error::unsupported("there is no master or controller here to ask"))
    }

    /// Only a master takes files.
    fn upload(&self, _piece: Upload) -> Result<()> {
        Err(Upload::refusal())
    }

    /// Reports something and does not wait. A master puts it on its bus; `natron ssh` shows it as progress.
    fn event(&self, _tag: &str, _data: Value) {}

    fn event_sink(&self) -> Option<EventSink> {
        None
    }

    /// Renews what is remembered between jobs. Only a minion remembers anything.
    fn refresh(&self, _what: Refresh) -> Result<()> {
        Ok(())
    }

    /// On a host over SSH: who compiles its states, and decides which files it gets.
    fn controller(&self) -> Option<&dyn Controller> {
        None
    }

    /// On the controller: the host that it compiles for.
    fn remote_host(&self) -> Option<&dyn RemoteHost> {
        None
    }
}
