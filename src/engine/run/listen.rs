//! `listen` and `listen_in`: the reactions that wait for the end of the run.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::arguments::REACTION;
use super::{is_failure, is_set, items};
use crate::base::{Map, Value, map};
use crate::engine::compile::inverse::misspelt_id;
use crate::engine::compile::{Chunk, Targets};

pub const ID_PREFIX: &str = "listener_";

/// A module, if one is given, and an id or name.
type Reference = (Option<String>, String);

struct Directory {
    chunks: HashMap<Reference, Targets>,
    /// Under their tags, the reports of references to nothing.
    faults: IndexMap<String, Map>,
}

/// The chunks that react, in order and each once, and the reports of references to nothing. A state sets off
/// its listeners if its report has `key`; one that `is_owed` needs none to.
pub fn gather(
    chunks: &[Chunk],
    reports: &[Option<Map>],
    key: &str,
    is_owed: &dyn Fn(&Chunk) -> bool,
) -> (Vec<Chunk>, IndexMap<String, Map>) {
    let Some(mut directory) = Directory::new(chunks) else { return Default::default() };
    // For each source, whether one of its states has changed something, and whether one has failed.
    let (mut sources, mut listeners) = (HashMap::new(), IndexMap::<_, bool>::new());
    let (mut reacting, mut woken) = (IndexSet::new(), HashSet::new());
    for (source, listener) in chunks.iter().flat_map(links) {
        let (has_changed, has_failed) = *sources.entry(source).or_insert_with_key(|source| {
            let reports = directory.find(source).iter().filter_map(|&at| reports[at].as_ref());
            (reports.clone().any(|it| is_set(it, key) && !is_failure(it)), reports.clone().any(is_failure))
        });
        if has_changed && woken.insert(listener.clone()) {
            reacting.extend(directory.find(&listener).iter().copied());
        }
        *listeners.entry(listener).or_default() |= has_failed;
    }
    let unhindered =
        listeners.iter().filter(|(_, has_failed)| !**has_failed).filter_map(|(it, _)| directory.chunks.get(it));
    reacting.extend(unhindered.flat_map(|all| all.iter().copied()).filter(|index| is_owed(&chunks[*index])));
    // What kept a state from running, such as a failed test of its configuration, keeps it from reacting too.
    let was_stopped = |report: &Map| is_failure(report) && report.contains_key("__state_ran__");
    reacting.retain(|index| reports[*index].as_ref().is_some_and(|report| !was_stopped(report)));
    (reacting.into_iter().map(|index| reaction(&chunks[index])).collect(), directory.faults)
}

/// Each list of states that is listened to, with its listeners.
pub fn pairs(chunks: &[Chunk]) -> Vec<(Targets, Targets)> {
    let Some(Directory { chunks: found, .. }) = Directory::new(chunks) else { return Vec::new() };
    let distinct: IndexSet<_> = chunks.iter().flat_map(links).collect();
    let find = |(source, listener)| Some((found.get(&source)?.clone(), found.get(&listener)?.clone()));
    distinct.into_iter().filter_map(find).collect()
}

/// Each is a source and its listener.
fn links(chunk: &Chunk) -> impl Iterator<Item = (Reference, Reference)> {
    let own = move || (Some(chunk.state.clone()), chunk.id.clone());
    let listens = references(chunk, "listen").map(move |source| (source, own()));
    listens.chain(references(chunk, "listen_in").map(move |listener| (own(), listener)))
}

fn references<'c>(chunk: &'c Chunk, key: &str) -> impl Iterator<Item = Reference> + use<'c> {
    chunk.low.get(key).filter(|given| given.is_truthy()).into_iter().flat_map(items).flat_map(|item| match item {
        Value::Map(map) => map.iter().map(|(module, name)| (Some(module.to_string()), name.to_string())).collect(),
        bare => vec![(None, bare.to_string())],
    })
}

pub fn reaction(chunk: &Chunk) -> Chunk {
    let mut low = chunk.low.clone();
    low.insert("sfun".into(), (&chunk.fun).into());
    let id = format!("{ID_PREFIX}{}", chunk.id);
    Chunk { state: chunk.state.clone(), fun: REACTION.into(), id, low, ..Chunk::default() }
}

impl Directory {
    /// `None` if nothing listens.
    fn new(all: &[Chunk]) -> Option<Self> {
        if !all.iter().any(|chunk| is_set(&chunk.low, "listen") || is_set(&chunk.low, "listen_in")) {
            return None;
        }
        let mut chunks = HashMap::<_, Vec<_>>::new();
        for (index, chunk) in all.iter().enumerate() {
            for name in IndexSet::from([chunk.id.clone(), chunk.name().to_string()]) {
                chunks.entry((Some(chunk.state.clone()), name.clone())).or_default().push(index);
                chunks.entry((None, name)).or_default().push(index);
            }
        }
        let chunks = chunks.into_iter().map(|(reference, found)| (reference, found.into())).collect();
        Some(Self { chunks, faults: IndexMap::new() })
    }

    fn find(&mut self, reference: &Reference) -> &[usize] {
        match (self.chunks.get(reference), reference) {
            (Some(found), _) => return found,
            (None, (None, name)) if misspelt_id(name, self.chunks.keys().map(|key| key.1.as_str())).is_none() => {
                log::warn!("A state listens to '{name}', which does not exist");
            }
            (None, (module, name)) => {
                let module = module.as_deref().unwrap_or("id");
                let report = map! {
                    "comment" => format!("Referenced state {module}: {name} does not exist"),
                    "name" => format!("listen_{module}:{name}"),
                    "result" => false,
                    "changes" => Map::new(),
                };
                self.faults.insert(format!("Listen_Error_|-listen_{name}_|-listen_{module}_|-Listen_Error"), report);
            }
        }
        &[]
    }
}
