//! What the states of one run know of each other.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::value::{Map, Value};

#[derive(Default)]
pub struct Ledger {
    /// Every state's arguments. Only `clean` needs them, so they are here only if a state has that.
    pub lowstate: Vec<Map>,
    /// By file, then by name.
    pub accumulators: HashMap<String, IndexMap<String, Accumulator>>,
    /// The next `pkg` state that installs refreshes them first, unless it says `refresh: False`.
    pub package_lists_are_stale: bool,
    /// Whether a `pkg.installed` or `pkg.latest` has run. The first makes the lists stale.
    pub has_wanted_packages: bool,
    pub packages: std::rc::Rc<crate::host::packages::Memo>,
}

/// The texts that `file.accumulated` has collected under one name.
#[derive(Default)]
pub struct Accumulator {
    pub texts: IndexSet<Value>,
    /// The ids or names of the states that they are meant for.
    pub readers: IndexSet<Value>,
}
