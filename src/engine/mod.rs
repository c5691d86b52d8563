//! What a function is, and what it may reach while it runs.

mod allowed;
mod bind;
mod context;
mod convert;
mod declare;
mod dry_run;
mod files;
mod ledger;
mod matching;
mod misspelling;
mod opts;
mod probe;
mod read_only;
mod registry;
pub mod remote;
mod state;
mod templates;
#[cfg(test)]
pub mod tests;
mod turns;
mod upstream;

pub use bind::Bound;
pub use context::Ctx;
pub use convert::{Cosmetic, FromArgument, Keywords, Lacking, OneOrMany, Rest, Seconds, Words, mismatch};
pub(crate) use declare::args;
pub use declare::{Declared, Effect, Field, Function, Parameter, Shape, Signature};
pub use files::{Expect, Files, Url};
pub use ledger::Ledger;
pub use misspelling::Misspelling;
pub use probe::Probe;
pub use registry::{Entry, Registry};
pub use state::{Check, Mode, Outcome, Scope, State, StateEntry};
pub use upstream::{MineAnswer, MineRequest, OUTPUT, PROGRESS, PillarRequest, RUN, Refresh, Upstream};

use crate::host::Host;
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
    /// A key in `opts`: the pillar is known to be empty, so no grains need be gathered for it.
    pub const NO_PILLAR: &str = "__no_pillar";
    /// A key in `opts`: files that the job caches must not outlast it.
    pub const NO_TRACE: &str = "__no_trace";
    /// A key in `opts`: the job is read-only. Its value does not count, so no roster entry can undo it.
    pub const READ_ONLY: &str = "__read_only";
    /// A key in `opts`: verdicts are counted, so reports may carry [`Outcome::DRIFTED`], which Salt's lack.
    pub const JUDGED: &str = "__judged";
}

/// The facts about this machine. Each is gathered when it is first asked for.
pub trait Grains {
    fn get(&self, name: &str) -> Result<Option<Value>>;

    fn all(&self) -> Result<Map>;

    /// Those that cost no wait, and the names of the others.
    fn gathered(&self) -> Result<remote::GatheredGrains> {
        Ok(remote::GatheredGrains { values: self.all()?, pending: Vec::new() })
    }

    /// Has each grain gathered again when it is next asked for.
    fn forget(&self) {}

    /// Stores grains for this job and later ones. `plan` may read grains: if it wants a change, it is asked again
    /// while no other run can write, and that answer counts.
    fn store(&self, host: &Host, plan: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()>;
}

/// A grain's name and new value; `None` removes it.
pub type GrainChange = (Value, Option<Value>);
