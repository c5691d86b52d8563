//! Where a job's files, pillar and mine come from: the controller, a master, or this machine.

use std::io::Write;

use super::remote::{Controller, RemoteHost};
use crate::fileserver::{Bundle, Wanted};
use crate::value::{Error, Map, Result, Value};

/// The tag of the event that says which state is starting, and the setting that asks for it.
pub const PROGRESS: &str = "natron_progress";
/// The tag of the events from which a run that is cut short can still be reported.
pub const RUN: &str = "natron_run";
/// The tags of the events that carry a running command's standard output and error, as bytes. The first is also the
/// setting that asks for them.
pub const OUTPUT: [&str; 2] = ["natron_stdout", "natron_stderr"];

pub trait Upstream {
    /// Streams `salt://path` into `sink`; `false` if there is no such file. Functions use [`super::Files`] instead.
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool>;

    /// Answers one need about files, perhaps with more than was asked for.
    fn gather(&self, wanted: Wanted) -> Result<Bundle>;

    /// Compiles this host's pillar. Its faults are under `_errors`, as in Salt.
    fn pillar(&self, _request: PillarRequest) -> Result<Map> {
        Err(Error::unsupported("there is no pillar here"))
    }

    /// Only `Get` has an answer.
    fn mine(&self, _request: MineRequest) -> Result<MineAnswer> {
        Err(Error::unsupported("there is no mine here"))
    }

    /// Reports something and does not wait. A master puts it on its bus; `natron ssh` shows it as progress.
    fn event(&self, _tag: &str, _data: Value) {}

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refresh {
    pub grains: bool,
    pub pillar: bool,
    /// Whether a master is to pass over its pillar cache.
    pub clean_cache: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PillarRequest {
    /// As the host reports them.
    pub grains: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// From `pillar=`.
    pub overrides: Map,
    /// Whether a minion may give the pillar that it holds, as Salt's `pillar.get` does.
    pub may_be_held: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MineRequest {
    Get {
        target: Value,
        target_type: String,
        function: String,
    },
    /// `clear` drops what the host stored before.
    Store {
        data: Map,
        clear: bool,
    },
    Delete {
        function: String,
    },
    Flush,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MineAnswer {
    /// By host.
    pub values: Map,
    /// The hosts that should have answered, each with the reason why it did not.
    pub missing: Map,
}
