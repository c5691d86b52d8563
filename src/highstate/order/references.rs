//! Finds the chunks that a requisite names.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use crate::highstate::high::first_entry;
use crate::highstate::{Chunk, Requisite, Targets};
use crate::value::Value;
use crate::value::pattern::glob_matches;

/// The requisites that a file can write, in the order in which they are resolved.
pub const WRITTEN: [Requisite; 10] = {
    use Requisite::*;
    [Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny]
};

/// Chunks by what a requisite may call them: a module, `id` or `sls`, then a name. Sorted, so that a glob need only
/// try the names that start as it does.
pub struct Index {
    all: BTreeMap<(String, String), Vec<usize>>,
    /// Every use of a reference gets the same list.
    found: HashMap<(String, String), Option<Targets>>,
}

impl Index {
    pub fn new(chunks: &[Chunk]) -> Self {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, chunk) in chunks.iter().enumerate() {
            let names = [Some(chunk.id.as_str()), chunk.name().as_str().filter(|&name| name != chunk.id)];
            let includers = chunk.low.get("__sls_included_from__").and_then(Value::as_list).unwrap_or_default();
            let files = includers.iter().filter_map(Value::as_str).chain(chunk.sls()).map(|sls| ("sls", sls));
            let keys = names.into_iter().flatten().flat_map(|name| [(chunk.state.as_str(), name), ("id", name)]);
            keys.chain(files).for_each(|(kind, name)| all.entry((kind.into(), name.into())).or_default().push(index));
        }
        Self { all, found: HashMap::new() }
    }

    fn find(&mut self, kind: &str, name: &str) -> Option<Targets> {
        let key = (kind.to_owned(), name.to_owned());
        if !self.found.contains_key(&key) {
            let distinct = self.search(kind, name).map(|all| IndexSet::<_>::from_iter(all).into_iter().collect());
            self.found.insert(key.clone(), distinct);
        }
        self.found[&key].clone()
    }

    fn search(&self, kind: &str, name: &str) -> Option<Vec<usize>> {
        let Some(wildcard) = name.find(['*', '?', '[', ']']) else {
            return self.all.get(&(kind.into(), name.into())).cloned();
        };
        let prefix = &name[..wildcard];
        let near = self.all.range((kind.to_owned(), prefix.to_owned())..);
        let near = near.take_while(|(key, _)| key.0 == kind && key.1.starts_with(prefix));
        let found: Vec<_> =
            near.filter(|(key, _)| glob_matches(name, &key.1)).flat_map(|(_, all)| all).copied().collect();
        // A glob of SLS names may match nothing.
        (kind == "sls" || !found.is_empty()).then_some(found)
    }

    pub fn resolve(&mut self, chunk: &Chunk, disabled: &[String]) -> Result<Vec<(Requisite, Targets)>, String> {
        let place = || format!("in state [{}] in SLS [{}]", chunk.name(), chunk.sls().unwrap_or("None"));
        let mut found = Vec::new();
        for requisite in WRITTEN.into_iter().filter(|kind| !disabled.iter().any(|name| name == kind.keyword())) {
            let keyword = requisite.keyword();
            let Some(references) = chunk.low.get(keyword).filter(|references| references.is_truthy()) else { continue };
            let references =
                references.as_list().ok_or_else(|| format!("Requisite [{keyword}] {} must be a list", place()))?;
            for reference in references {
                let (kind, name) = match first_entry(reference) {
                    Some((kind, name)) => (kind.as_str().and_then(|kind| kind.split('.').next()).unwrap_or(""), name),
                    None => ("id", reference),
                };
                let others = match name {
                    Value::Null => continue,
                    Value::Str(name) => self.find(kind, name).ok_or_else(|| {
                        format!(
                            "Referenced state does not exist for requisite [{keyword}: ({kind}: {name})] {}",
                            place()
                        )
                    })?,
                    _ => {
                        return Err(format!(
                            "Requisite [{keyword}: {kind}] {} must have a string as the value",
                            place()
                        ));
                    }
                };
                found.push((requisite, others));
            }
        }
        Ok(found)
    }
}
