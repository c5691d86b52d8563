//! The `_in` requisites, `use` and `use_in`. Each becomes an extension of the state at its other end.

use std::cell::OnceCell;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::extend::{ByArgument, NewModules};
use super::fault::Fault;
use super::high::{High, declarations, field, first_entry, keyword, only_entry};
use crate::base::pattern::glob_matches;
use crate::base::{Map, Value, map};

const INVERSE: [&str; 7] = ["require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in", "use", "use_in"];
const NOT_INHERITED: [&str; 8] = ["name", "names", "require", "watch", "prereq", "onfail", "onfail_stop", "onchanges"];
/// Salt repeats a list's earlier targets for each later one. That shows in `state.show_lowstate` and has no other
/// effect, so it is imitated only while it is cheap.
const MOST_REPEATED: usize = 32;
/// Salt gives each state of an SLS file a requisite on each state that names the file in an `_in`. Past this many pairs,
/// they get one that stands for all: `require: [require_in: FILE]`.
const MOST_PAIRS: usize = 1024;

/// An ID or a name, and a state module.
type Target<'a> = (&'a Value, &'a Value);

/// One declaration of one ID.
#[derive(Clone, Copy)]
struct Source<'a> {
    id: &'a Value,
    body: &'a Value,
    state: &'a Value,
    run: &'a [Value],
}

struct Inverter<'a> {
    states: &'a Map,
    by_argument: OnceCell<ByArgument>,
    /// By `name`, and by each entry of `names`.
    by_name: HashMap<&'a Value, Vec<Target<'a>>>,
    by_sls: HashMap<&'a Value, Vec<Target<'a>>>,
    /// By the requisite and the SLS file.
    pairs: HashMap<(String, &'a Value), usize>,
    extensions: IndexMap<Value, Map>,
}

impl High {
    pub fn invert_requisites(&mut self, disabled: &[String], errors: &mut Vec<String>) {
        let mut inverter = Inverter::new(&self.states);
        for source in sources(&self.states).flat_map(Source::with_entries) {
            for (key, references) in source.run.iter().filter_map(first_entry) {
                let is_entry = !self.states.contains_key(source.id);
                let is_obeyed = |key: &&str| {
                    INVERSE.contains(key) && !(is_entry && *key == "use") && !disabled.iter().any(|it| it == key)
                };
                if let Some(key) = key.as_str().filter(is_obeyed) {
                    let known = errors.len();
                    inverter.invert(source, key, references, errors);
                    let (id, field) = (source.id.to_string(), |key: &str| source.body.get(key));
                    self.faults
                        .extend((errors.len() > known).then(|| Fault::new(field, &[&id, key], format!("this {key}"))));
                }
            }
        }
        self.extends = Some(inverter.extensions.into_iter().map(|(name, body)| (name, body.into())).collect());
        self.apply_extends(NewModules::Refused, errors);
    }
}

fn sources(states: &Map) -> impl Iterator<Item = Source<'_>> {
    states.iter().flat_map(|(id, body)| declarations(body).map(move |(state, run)| Source { id, body, state, run }))
}

/// The ID that a word which names no state is one slip away from. Salt passes over such a word, and trees rely on that for
/// states that are not always included. IDs that differ in a digit are siblings.
pub fn misspelt_id<'a>(word: &str, mut ids: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let is_slip = |id: &&str| {
        id.len().abs_diff(word.len()) < 2 && strsim::osa_distance(word, id) == 1 && letters(id) != letters(word)
    };
    ids.find(is_slip).filter(|_| word.len() > 3)
}

impl<'a> Source<'a> {
    fn entries(self) -> impl Iterator<Item = &'a Value> {
        self.run.iter().filter_map(|argument| argument.get("names")?.as_list()).flatten()
    }

    /// An entry of `names` may have requisites of its own.
    fn with_entries(self) -> impl Iterator<Item = Self> {
        let entries = self.entries().filter_map(first_entry);
        [self].into_iter().chain(entries.filter_map(move |(id, run)| Some(Self { id, run: run.as_list()?, ..self })))
    }
}

impl<'a> Inverter<'a> {
    fn new(states: &'a Map) -> Self {
        let (mut by_name, mut by_sls) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for source @ Source { id, body, state, run } in sources(states) {
            by_sls.entry(field(body, "__sls__")).or_default().push((id, state));
            let entries = source.entries().map(|entry| first_entry(entry).map_or(entry, |(name, _)| name));
            for name in run.iter().filter_map(|argument| argument.get("name")).chain(entries) {
                by_name.entry(name).or_default().push((id, state));
            }
        }
        Self {
            states,
            by_argument: OnceCell::new(),
            by_name,
            by_sls,
            pairs: HashMap::new(),
            extensions: IndexMap::new(),
        }
    }

    fn invert(&mut self, source: Source<'a>, key: &str, references: &'a Value, errors: &mut Vec<String>) {
        let plain = key.strip_suffix("_in").unwrap_or(key);
        let written: Vec<Target> = match references {
            Value::Map(entries) => entries.iter().map(|(state, name)| (name, state)).collect(),
            Value::List(items) => items.iter().flat_map(|item| self.targets(item, source, errors)).collect(),
            Value::Str(_) => self.targets(references, source, errors),
            _ => return,
        };
        let repeats = references.as_list().is_some_and(|items| items.len() <= MOST_REPEATED);
        let mut targets = Vec::new();
        for (name, state) in written {
            if let Some((module, _)) = state.as_str().and_then(|state| state.split_once('.')) {
                errors.push(format!(
                    "Invalid requisite in {plain}: {state} for {name}, in SLS '{}'. \
                     Requisites must not contain dots, did you mean '{module}'?",
                    field(source.body, "__sls__")
                ));
            }
            if state.as_str() == Some("sls") {
                if references.as_list().is_some() && !key.starts_with("use") && self.group(key, name, source) {
                    targets.clear();
                    continue;
                }
                targets = self.by_sls.get(name).cloned().unwrap_or_default();
            } else {
                targets.truncate(if repeats { targets.len() } else { 0 });
                targets.push((name, state));
            }
            for &target in &targets {
                if key.starts_with("use") && self.find(target).is_empty() {
                    errors.extend(self.misspelling(target.0, source));
                }
                match key {
                    "use" => self.find(target).into_iter().for_each(|other| self.inherit(other, source)),
                    "use_in" => self.find(target).into_iter().for_each(|other| self.inherit(source, other)),
                    _ => self.point_back(target, plain, (source.state, source.id), source),
                }
            }
        }
    }

    /// Whether the file's states have the one requisite that stands for all who name it so.
    fn group(&mut self, key: &str, sls: &'a Value, source: Source) -> bool {
        let pairs = self.pairs.entry((key.into(), sls)).or_default();
        if *pairs > MOST_PAIRS {
            return true;
        }
        let targets = self.by_sls.get(sls).cloned().unwrap_or_default();
        *pairs += targets.len();
        if *pairs <= MOST_PAIRS {
            return false;
        }
        let plain = key.strip_suffix("_in").unwrap_or(key);
        targets.into_iter().for_each(|target| self.point_back(target, plain, (&key.into(), sls), source));
        true
    }

    /// A bare ID, name or glob means every state that has it; Salt takes only the first.
    fn targets(&self, reference: &'a Value, source: Source, errors: &mut Vec<String>) -> Vec<Target<'a>> {
        if reference.as_map().is_some() {
            return first_entry(reference).map(|(state, name)| (name, state)).into_iter().collect();
        }
        let under = |id: &'a Value, body: &'a Value| declarations(body).map(move |(state, _)| (id, state));
        let mut all: Vec<_> = match (self.states.get(reference), self.by_name.get(reference), reference.as_str()) {
            (Some(body), ..) => under(reference, body).collect(),
            (_, Some(named), _) => named.clone(),
            (.., Some(glob)) if glob.contains('*') => {
                let matching =
                    self.states.iter().filter(|(id, _)| id.as_str().is_some_and(|id| glob_matches(glob, id)));
                matching.flat_map(|(id, body)| under(id, body)).collect()
            }
            _ => {
                errors.extend(self.misspelling(reference, source));
                Vec::new()
            }
        };
        all.retain(|target| *target != (source.id, source.state));
        all
    }

    fn misspelling(&self, word: &Value, source: Source) -> Option<String> {
        let meant = misspelt_id(word.as_str()?, self.states.keys().filter_map(Value::as_str))?;
        let (id, sls) = (source.id, field(source.body, "__sls__"));
        Some(format!("State '{id}' in SLS '{sls}' names '{word}', which does not exist; did you mean '{meant}'?"))
    }

    fn find(&self, (name, state): Target<'a>) -> Vec<Source<'a>> {
        let states = self.states;
        let source = |index: usize| {
            let (id, body) = states.get_index(index)?;
            Some(Source { id, body, state, run: body.as_map()?.get(state)?.as_list()? })
        };
        if let Some(found) = states.get_index_of(name).and_then(source) {
            return vec![found];
        }
        let indices = self.by_argument.get_or_init(|| ByArgument::new(states)).find(state, name);
        let named =
            self.by_name.get(name).into_iter().flatten().filter(|target| indices.is_empty() && target.1 == state);
        indices.iter().copied().chain(named.filter_map(|(id, _)| states.get_index_of(*id))).filter_map(source).collect()
    }

    fn inherit(&mut self, from: Source, to: Source) {
        let is_own = |key: &Value| to.run.iter().filter_map(only_entry).any(|(own, _)| own == key);
        let is_inherited = |key: &Value| {
            !is_own(key) && !key.as_str().is_some_and(|key| INVERSE.contains(&key) || NOT_INHERITED.contains(&key))
        };
        let inherited =
            from.run.iter().filter(|argument| only_entry(argument).is_some_and(|(key, _)| is_inherited(key)));
        list_in(self.extension(to.id), to.state).extend(inherited.cloned());
    }

    fn point_back(&mut self, (name, state): Target, requisite: &str, (kind, other): (&Value, &Value), source: Source) {
        let extension = self.extension(name);
        let run = list_in(extension, state);
        let index = run.iter().position(|argument| keyword(argument) == Some(requisite)).unwrap_or_else(|| {
            run.push(Map::new().into());
            run.len() - 1
        });
        if let Value::Map(argument) = &mut run[index] {
            list_in(argument, &requisite.into()).push(map! { kind.clone() => other.clone() }.into());
        }
        for key in ["__env__", "__sls__"] {
            extension.insert(key.into(), field(source.body, key).clone());
        }
    }

    fn extension(&mut self, name: &Value) -> &mut Map {
        self.extensions.entry(name.clone()).or_default()
    }
}

/// The list under `key`. Anything else there makes way for an empty one.
pub fn list_in<'m>(map: &'m mut Map, key: &Value) -> &'m mut Vec<Value> {
    let slot = map.entry(key.clone()).or_default();
    loop {
        match slot {
            Value::List(items) => return items,
            _ => *slot = Value::List(Vec::new()),
        }
    }
}
