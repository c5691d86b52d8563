//! `listen` and `listen_in`: the reactions that wait for the end of the run.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::arguments::REACTION;
use super::{is_set, items};
use crate::highstate::Chunk;
use crate::value::{Map, Value, map};

/// A module, if one is given, and an id or name.
type Reference = (Option<String>, String);

struct Directory {
    chunks: HashMap<Reference, Vec<usize>>,
    /// Under their tags, the reports of references to nothing.
    faults: IndexMap<String, Map>,
}

/// The chunks that react, in order and each once, and the reports of references to nothing. A state sets off
/// its listeners if its report has `key`.
pub fn gather(chunks: &[Chunk], reports: &[Option<Map>], key: &str) -> (Vec<Chunk>, IndexMap<String, Map>) {
    if !chunks.iter().any(|chunk| is_set(&chunk.low, "listen") || is_set(&chunk.low, "listen_in")) {
        return Default::default();
    }
    let mut directory = Directory::new(chunks);
    let (mut changed, mut reacting, mut woken) = (HashMap::new(), IndexSet::new(), HashSet::new());
    let mut has_changed = |directory: &mut Directory, reference: Reference| {
        *changed.entry(reference).or_insert_with_key(|reference| {
            directory.find(reference).iter().any(|&at| reports[at].as_ref().is_some_and(|it| is_set(it, key)))
        })
    };
    for chunk in chunks {
        let own = || (Some(chunk.state.clone()), chunk.id.clone());
        let listens = references(chunk, "listen").map(|source| (source, own()));
        for (source, listener) in listens.chain(references(chunk, "listen_in").map(|listener| (own(), listener))) {
            if has_changed(&mut directory, source) && woken.insert(listener.clone()) {
                reacting.extend(directory.find(&listener).iter().copied());
            }
        }
    }
    (reacting.into_iter().map(|index| reaction(&chunks[index])).collect(), directory.faults)
}

fn references<'c>(chunk: &'c Chunk, key: &str) -> impl Iterator<Item = Reference> + use<'c> {
    chunk.low.get(key).filter(|given| given.is_truthy()).into_iter().flat_map(items).flat_map(|item| match item {
        Value::Map(map) => map.iter().map(|(module, name)| (Some(module.to_string()), name.to_string())).collect(),
        bare => vec![(None, bare.to_string())],
    })
}

fn reaction(chunk: &Chunk) -> Chunk {
    let mut low = chunk.low.clone();
    low.insert("sfun".into(), (&chunk.fun).into());
    let id = format!("listener_{}", chunk.id);
    Chunk { state: chunk.state.clone(), fun: REACTION.into(), id, low, ..Chunk::default() }
}

impl Directory {
    fn new(all: &[Chunk]) -> Self {
        let mut chunks = HashMap::<_, Vec<_>>::new();
        for (index, chunk) in all.iter().enumerate() {
            for name in IndexSet::from([chunk.id.clone(), chunk.name().to_string()]) {
                chunks.entry((Some(chunk.state.clone()), name.clone())).or_default().push(index);
                chunks.entry((None, name)).or_default().push(index);
            }
        }
        Self { chunks, faults: IndexMap::new() }
    }

    fn find(&mut self, reference: &Reference) -> &[usize] {
        match (self.chunks.get(reference), reference) {
            (Some(found), _) => return found,
            (None, (None, name)) => log::warn!("A state listens to '{name}', which does not exist"),
            (None, (Some(module), name)) => {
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
