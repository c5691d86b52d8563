//! What the states of one run know of each other.

use std::any::Any;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use crate::base::{Map, Value};

#[derive(Default)]
pub struct RunData {
    /// The arguments of the states that others must know of: see [`RunData::keeps`].
    pub lowstate: Vec<Map>,
    /// The reports so far, by tag, if a state in Python reads them.
    pub reports: Option<Map>,
    /// By file, then by name.
    pub accumulators: HashMap<String, IndexMap<String, Accumulator>>,
    /// The next `pkg` state that installs refreshes them first, unless it says `refresh: False`.
    pub package_lists_are_stale: bool,
    /// Whether a `pkg.installed` or `pkg.latest` has run. The first makes the lists stale.
    pub has_wanted_packages: bool,
    pub caches: Vec<Rc<dyn Any>>,
}

impl RunData {
    /// What a module remembers for the length of a run, under a type of its own.
    pub fn cache<T: Default + 'static>(&mut self) -> Rc<T> {
        self.caches.iter().find_map(|cache| cache.clone().downcast().ok()).unwrap_or_else(|| {
            let cache = Rc::<T>::default();
            self.caches.push(cache.clone());
            cache
        })
    }

    /// Whether some state needs to know of those with this function. `cleans` if one of the run has `clean`.
    pub fn keeps(module: &str, function: &str, cleans: bool) -> bool {
        matches!((module, function), ("file", "line") | ("cron", "present")) || (cleans && module == "file")
    }

    pub fn states(&self, module: &str, function: &str) -> impl Iterator<Item = &Map> {
        let is = |low: &Map, key: &str, name: &str| low.get(key).and_then(Value::as_str) == Some(name);
        self.lowstate.iter().filter(move |low| is(low, "fun", function) && is(low, "state", module))
    }
}

/// The texts that `file.accumulated` has collected under one name.
#[derive(Default)]
pub struct Accumulator {
    pub texts: IndexSet<Value>,
    /// The ids or names of the states that they are meant for.
    pub readers: IndexSet<Value>,
}
