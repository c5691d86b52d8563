//! Finds the chunks that a requisite names.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use crate::base::Value;
use crate::base::pattern::glob_matches;
use crate::base::text::nearest;
use crate::engine::compile::fault::Fault;
use crate::engine::compile::high::first_entry;
use crate::engine::compile::{Chunk, Requisite, Targets};

/// The requisites that a file can write, in the order in which they are resolved.
pub const WRITTEN: [Requisite; 10] = {
    use Requisite::*;
    [Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny]
};

/// Each costs a search through all names.
const MOST_FAULTS: usize = 20;

/// A module, `id` or `sls`, then a name. Or a requisite such as `require_in`, then the SLS file that it names.
type Reference = (String, String);

/// Chunks by what a requisite may call them.
pub struct Index {
    /// Sorted, so that a glob need only try the names that start as it does.
    all: Vec<(Reference, Vec<usize>)>,
    /// The entries whose names have these three bytes in a row, for globs that start with a wildcard.
    by_trigram: OnceCell<HashMap<Vec<u8>, Vec<usize>>>,
    /// Every use of a reference gets the same list.
    found: HashMap<Reference, Option<Targets>>,
    /// Where the first references to nothing are.
    pub faults: Vec<Fault>,
}

impl Index {
    pub fn new(chunks: &[Chunk]) -> Self {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, chunk) in chunks.iter().enumerate() {
            let names = [Some(chunk.id.as_str()), chunk.name().as_str().filter(|&name| name != chunk.id)];
            let includers = chunk.low.get("__sls_included_from__").and_then(Value::as_list).unwrap_or_default();
            let files = includers.iter().filter_map(Value::as_str).chain(chunk.sls()).map(|sls| ("sls", sls));
            let keys = names.into_iter().flatten().flat_map(|name| [(chunk.state.as_str(), name), ("id", name)]);
            for (kind, name) in keys.chain(files).chain(files_named_inversely(chunk)) {
                all.entry((kind.into(), name.into())).or_default().push(index);
            }
        }
        Self { all: all.into_iter().collect(), by_trigram: OnceCell::new(), found: HashMap::new(), faults: Vec::new() }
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
        let wildcard = name.find(['*', '?', '[', ']']);
        let prefix = &name[..wildcard.unwrap_or(name.len())];
        let start = self.all.partition_point(|((other, name), _)| (other.as_str(), name.as_str()) < (kind, prefix));
        let near = &self.all[start..];
        let near = &near[..near.partition_point(|((other, name), _)| other == kind && name.starts_with(prefix))];
        if wildcard.is_none() {
            return near.first().filter(|((_, first), _)| first == name).map(|(_, all)| all.clone());
        }
        let candidates: Vec<_> = match self.with_rarest_trigram(name).filter(|rare| rare.len() < near.len()) {
            Some(rare) => rare.iter().map(|at| &self.all[*at]).collect(),
            None => near.iter().collect(),
        };
        let matching = candidates.into_iter().filter(|(key, _)| key.0 == kind && glob_matches(name, &key.1));
        let found: Vec<_> = matching.flat_map(|(_, all)| all).copied().collect();
        // A glob of SLS names may match nothing.
        (kind == "sls" || !found.is_empty()).then_some(found)
    }

    fn with_rarest_trigram(&self, glob: &str) -> Option<&[usize]> {
        let by_trigram = self.by_trigram.get_or_init(|| {
            let mut entries = HashMap::<_, Vec<_>>::new();
            for (at, ((_, name), _)) in self.all.iter().enumerate() {
                for trigram in name.as_bytes().windows(3) {
                    let having = entries.entry(trigram.to_vec()).or_default();
                    having.extend((having.last() != Some(&at)).then_some(at));
                }
            }
            entries
        });
        let literals = glob.split('[').next()?.split(['*', '?']);
        let trigrams = literals.flat_map(|literal| literal.as_bytes().windows(3));
        trigrams.map(|trigram| by_trigram.get(trigram).map_or(&[][..], Vec::as_slice)).min_by_key(|all| all.len())
    }

    fn note_fault(&mut self, chunk: &Chunk, keyword: &str, kind: &str, name: &str) {
        if self.faults.len() == MOST_FAULTS {
            return;
        }
        let known = || self.all.iter().map(|((kind, name), _)| (kind.as_str(), name.as_str()));
        let of_other_module = known().find(|it| it.1 == name && kind != "sls" && !["id", "sls"].contains(&it.0));
        let near = nearest(name, known().filter(|it| it.0 == kind).map(|it| it.1)).map(|near| format!("'{near}'"));
        let near = of_other_module.map(|(kind, name)| format!("'{kind}: {name}'")).or(near);
        let landmarks = [&chunk.id, keyword, name];
        self.faults.push(Fault::new(|key| chunk.low.get(key), &landmarks, Fault::no_such_state(name, near)));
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
                        self.note_fault(chunk, keyword, kind, name);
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

/// Such as `("require_in", "web")`.
fn files_named_inversely(chunk: &Chunk) -> impl Iterator<Item = (&str, &str)> {
    let lists = chunk.low.iter().filter_map(|(key, value)| Some((key.as_str()?, value.as_list()?)));
    let inverse = lists.filter(|(key, _)| key.ends_with("_in"));
    inverse.flat_map(|(key, all)| all.iter().filter_map(move |item| Some((key, item.get("sls")?.as_str()?))))
}
