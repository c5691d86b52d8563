//! What a job runs on: declarations and their registry, [`Ctx`], files, grains, pillar, and the compiler and runner of
//! states. It never knows any one module, or how an [`Upstream`] is reached.

mod allowed;
mod bind;
pub mod compile;
mod context;
mod convert;
mod declare;
mod dispatch;
mod dry_run;
pub mod extensions;
pub mod files;
pub mod fileserver;
pub mod git;
pub mod grains;
mod matching;
pub mod mine;
mod misspelling;
pub mod notes;
mod opts;
#[cfg(feature = "controller")]
pub mod orchestrator;
mod peer;
pub mod pillar;
mod policy;
mod probe;
pub mod progress;
mod proxy;
pub mod python;
mod read_only;
pub mod registry;
pub mod remote;
mod requests;
pub mod run;
mod run_data;
pub mod runtime;
mod scope;
pub mod sdb;
mod signature;
pub mod small_thin;
mod state;
mod stream;
mod templates;
#[cfg(test)]
mod tests;
mod tops;
mod turns;
pub mod undo;
mod unfinished;
mod upstream;
mod vault;
#[cfg(feature = "controller")]
pub mod verdict;

pub use bind::{Bound, Declared, Field};
pub use context::Ctx;
pub use convert::{FromArgument, Ignored, Keywords, OneOrMany, Rest, Seconds, Unsupported, Words, mismatch};
pub(crate) use declare::{args, functions, states};
pub use files::{Expect, Files, Url};
pub use peer::{PeerRequest, PeerRules, PeerWork};
pub use policy::{JobPolicy, Notes};
pub use probe::Probe;
pub use registry::FunctionEntry;
pub use requests::{MineAnswer, MineRequest, PillarRequest, Refresh, Upload};
pub use run_data::RunData;
pub use scope::{Misspelling, Scope};
pub use signature::{Effect, Parameter, Shape, Signature};
pub use state::{Check, GLOBAL_ARGUMENTS, Mode, Outcome, State, StateEntry};
#[cfg(feature = "controller")]
pub use turns::STACK_BYTES;
pub use unfinished::Unfinished;
pub use upstream::{Attachment, EventSink, OUTPUT, PROGRESS, RUN, Upstream};

use serde::{Deserialize, Serialize};

use crate::base::{Map, Result, Value};
use crate::host::Host;

/// Who this machine is for one job, as its roster entry or minion configuration says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    /// These override the grains found on the machine.
    pub grains: Map,
    /// What a minion has found once, since it cannot change while the machine runs; or what a proxy's device has said.
    pub fixed_grains: Map,
    /// Minion settings.
    pub opts: Map,
    pub policy: JobPolicy,
    /// On a minion, the job as its master published it.
    pub published: Option<Map>,
    pub extensions: extensions::TreeExtensions,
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
