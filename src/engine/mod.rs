//! What a function is, and what it may reach while it runs.

mod bind;
mod context;
mod convert;
mod declare;
mod files;
mod matching;
mod probe;
mod registry;
mod state;
#[cfg(test)]
mod tests;

use std::io::Write;

pub use bind::Bound;
pub use context::Ctx;
pub use convert::{Cosmetic, FromArgument, Keywords, Lacking, OneOrMany, Rest, Seconds, mismatch};
pub(crate) use declare::args;
pub use declare::{Declared, Field, Function, Parameter, Shape, Signature};
pub use files::Files;
pub use probe::Probe;
pub use registry::{Entry, Registry};
pub use state::{Check, Mode, Outcome, State, StateEntry};

use crate::value::{Map, Result, Value};

/// Who this machine is for one job, as its roster entry or minion configuration says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub id: String,
    /// These override the grains found on the machine.
    pub grains: Map,
    /// Minion settings.
    pub opts: Map,
}

impl Identity {
    /// On a minion, the key in `opts` of the job as its master published it.
    pub const PUBLISHED: &str = "__pub";
}

/// Where a job's files come from: the controller, a master, or this machine.
pub trait Upstream {
    /// Copies `salt://path` into `sink`; `false` if there is no such file.
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool>;

    /// This host's pillar, with what went wrong under `_errors`.
    fn pillar(&self, _request: PillarRequest) -> Result<Map> {
        Err(crate::value::Error::unsupported("there is no pillar here"))
    }

    /// Renews what is remembered between jobs. Only a minion remembers anything.
    fn refresh(&self, _what: Refresh) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refresh {
    pub grains: bool,
    pub pillar: bool,
    /// Whether a master is to pass over its pillar cache.
    pub clean_cache: bool,
}

/// Which pillar a job wants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PillarRequest {
    /// As the host reports them.
    pub grains: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// `pillar=` of the command line.
    pub overrides: Map,
    /// Whether a minion may give the pillar that it holds, as Salt's `pillar.get` does.
    pub may_be_held: bool,
}

/// The facts about this machine. Each is gathered when it is first asked for.
pub trait Grains {
    fn get(&self, name: &str) -> Result<Option<Value>>;

    fn all(&self) -> Result<Map>;

    /// Stores grains for this job and later ones. `plan` may read grains: if it wants a change, it is asked again
    /// while no other run can write, and that answer counts.
    fn store(&self, plan: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()>;
}

/// A grain's name and new value; `None` removes it.
pub type GrainChange = (Value, Option<Value>);
