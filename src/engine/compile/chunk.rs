//! One call of one state function: Salt's low chunk.

use std::sync::Arc;

use crate::base::{Map, Value};

/// The chunks that one reference names, by index in the run. All who use that reference share the list.
pub type Targets = Arc<[usize]>;

/// A run's chunks are listed in the order in which they run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    /// The module: `file`.
    pub state: String,
    /// The function in it: `managed`.
    pub fun: String,
    pub id: String,
    /// All that `state.show_low_sls` shows: the arguments, `name`, `order`, `__sls__`, `__env__` and the rest.
    pub low: Map,
    /// What this chunk waits for; two lists may name one chunk. Only a `Prereq` points to a later chunk.
    /// `listen` and `listen_in` order nothing, and stay in `low`.
    pub requisites: Vec<(Requisite, Targets)>,
}

/// Where a module has no `mod_watch`, `watch` has become `Require` and `watch_any` has become `RequireAny`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Requisite {
    Onfail,
    OnfailAny,
    OnfailAll,
    Require,
    RequireAny,
    /// The other end of a `Prereq`. It counts as `Require`, except in the dry run that answers the `Prereq`.
    Prerequired,
    Onchanges,
    OnchangesAny,
    Watch,
    WatchAny,
    Prereq,
}

impl Requisite {
    /// In the order of their declaration.
    pub const ALL: [Self; 11] = {
        use Requisite::*;
        [
            Onfail,
            OnfailAny,
            OnfailAll,
            Require,
            RequireAny,
            Prerequired,
            Onchanges,
            OnchangesAny,
            Watch,
            WatchAny,
            Prereq,
        ]
    };

    /// How an SLS file spells it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Onfail => "onfail",
            Self::OnfailAny => "onfail_any",
            Self::OnfailAll => "onfail_all",
            Self::Require | Self::Prerequired => "require",
            Self::RequireAny => "require_any",
            Self::Onchanges => "onchanges",
            Self::OnchangesAny => "onchanges_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Prereq => "prereq",
        }
    }
}

impl Chunk {
    /// Text, unless an entry of `names` was not.
    pub fn name(&self) -> &Value {
        self.low.get("name").unwrap_or(&Value::Null)
    }

    pub fn sls(&self) -> Option<&str> {
        self.low.get("__sls__")?.as_str()
    }

    pub fn saltenv(&self) -> Option<&str> {
        self.low.get("__env__")?.as_str()
    }

    /// `file.managed`.
    pub fn function(&self) -> String {
        format!("{}.{}", self.state, self.fun)
    }

    /// Its key in a run's results.
    pub fn tag(&self) -> String {
        format!("{}_|-{}_|-{}_|-{}", self.state, self.id, self.name(), self.fun)
    }
}
