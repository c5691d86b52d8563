//! `extend` and `exclude`.

use std::collections::{HashMap, HashSet};

use super::fault::Fault;
use super::high::{High, declarations, field, first_entry, is_internal, keyword, only_entry};
use super::verify::is_requisite;
use crate::base::pattern::glob_matches;
use crate::base::text::nearest;
use crate::base::{Map, Value};

/// Finds a state by something other than its ID. As in Salt, the value of any argument counts, not only `name`.
pub struct ByArgument(HashMap<(Value, Value), Vec<usize>>);

impl ByArgument {
    pub fn new(states: &Map) -> Self {
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for (index, body) in states.values().enumerate() {
            for (state, run) in declarations(body) {
                for (_, value) in run.iter().filter_map(only_entry).filter(|(_, value)| value.as_str().is_some()) {
                    found.entry((state.clone(), value.clone())).or_default().push(index);
                }
            }
        }
        Self(found)
    }

    /// Indices of IDs, once for each argument that matches.
    pub fn find(&self, state: &Value, name: &Value) -> &[usize] {
        self.0.get(&(state.clone(), name.clone())).map_or(&[], Vec::as_slice)
    }
}

/// Whether an extension may give an ID a state module that it lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum NewModules {
    Allowed,
    Refused,
}

impl High {
    pub fn apply_extends(&mut self, new_modules: NewModules, errors: &mut Vec<String>) {
        let excluded: HashSet<&Value> = self.excludes.iter().flatten().filter_map(excluded_sls).collect();
        let mut by_argument = None;
        for (name, extension) in self.extends.take().into_iter().flatten() {
            let Some((state, _)) = declarations(&extension).next() else { continue };
            let by_id = self.states.get_full(&name).filter(|(_, _, body)| {
                new_modules == NewModules::Allowed || body.as_map().is_some_and(|body| body.contains_key(state))
            });
            let index = match by_id {
                Some((index, ..)) => index,
                None => match by_argument.get_or_insert_with(|| ByArgument::new(&self.states)).find(state, &name) {
                    [index] => *index,
                    _ => {
                        errors.push(not_found(&name, &extension));
                        let (name, ids) = (name.to_string(), self.states.keys().filter_map(Value::as_str));
                        let near = nearest(&name, ids).filter(|near| *near != name).map(|near| format!("'{near}'"));
                        self.faults.push(Fault::new(
                            |key| extension.get(key),
                            &[&name],
                            Fault::no_such_state(&name, near),
                        ));
                        continue;
                    }
                },
            };
            if !excluded.contains(field(&extension, "__sls__"))
                && let (Value::Map(body), Value::Map(extension)) = (&mut self.states[index], extension)
            {
                extend_body(body, extension);
            }
        }
    }

    pub fn apply_excludes(&mut self) {
        let Some(excludes) = self.excludes.take() else { return };
        let ids: HashSet<&Value> =
            excludes.iter().filter_map(|exclude| only_entry(exclude).and(exclude.get("id"))).collect();
        let patterns: Vec<&str> = excludes.iter().filter_map(excluded_sls).filter_map(Value::as_str).collect();
        self.states.retain(|id, body| {
            let sls = field(body, "__sls__").as_str();
            !ids.contains(id) && !sls.is_some_and(|sls| patterns.iter().any(|pattern| glob_matches(pattern, sls)))
        });
    }
}

fn excluded_sls(exclude: &Value) -> Option<&Value> {
    if exclude.as_str().is_some() { Some(exclude) } else { only_entry(exclude).and(exclude.get("sls")) }
}

fn not_found(name: &Value, extension: &Value) -> String {
    let [saltenv, sls] = ["__env__", "__sls__"].map(|key| field(extension, key).as_str().unwrap_or("base"));
    format!(
        "Cannot extend ID '{name}' in '{saltenv}:{sls}'. It is not part of the high state.\n\
         This is likely due to a missing include statement or an incorrectly typed ID.\n\
         Ensure that a state with an ID of '{name}' is available\n\
         in environment '{saltenv}' and to SLS '{sls}'"
    )
}

fn extend_body(body: &mut Map, extension: Map) {
    for (state, added) in extension.into_iter().filter(|(state, _)| !is_internal(state)) {
        match (body.get_mut(&state), added) {
            (Some(Value::List(run)), Value::List(added)) => added.into_iter().for_each(|item| extend_run(run, item)),
            // What is not a list stays, to be reported.
            (Some(_), Value::List(_)) => {}
            (_, added) => drop(body.insert(state, added)),
        }
    }
}

/// A function or an argument replaces its like; a requisite adds to it.
fn extend_run(run: &mut Vec<Value>, added: Value) {
    let mut placed = false;
    for item in run.iter_mut() {
        let same_keyword = first_entry(item).zip(first_entry(&added)).is_some_and(|(old, new)| old.0 == new.0);
        if same_keyword
            && keyword(&added).is_some_and(is_requisite)
            && let Some((_, Value::List(more))) = first_entry(&added)
        {
            if let Value::Map(item) = item
                && let Value::List(references) = &mut item[0]
            {
                references.extend_from_slice(more);
            }
            placed = true;
        } else if same_keyword || (item.as_str().is_some() && added.as_str().is_some()) {
            item.clone_from(&added);
            placed = true;
        } else if keyword(&added) == Some("name") && keyword(item) == Some("names") {
            item.clone_from(&added);
        }
    }
    if !placed {
        run.push(added);
    }
}
