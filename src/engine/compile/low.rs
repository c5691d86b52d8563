//! From verified high data to one chunk for each call of a state function, not yet in order.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Chunk;
use super::high::{High, declarations, field, first_entry, is_internal};
use super::inverse::list_in;
use super::order::OVERRIDDEN;
use crate::base::{Map, Value, map};
use crate::engine::Ctx;

/// Salt's state modules that have a `mod_watch`. The list is fixed, so that a tree compiles alike whichever of them
/// natron has.
#[rustfmt::skip]
const WATCHING_MODULES: [&str; 15] = [
    "at", "cmd", "device_service", "docker_container", "docker_image", "etcd", "event", "kernelpkg", "module", "mount",
    "pkg", "service", "supervisord", "test", "tomcat",
];

pub fn chunks(high: High, cx: &Ctx, errors: &mut Vec<String>) -> Vec<Chunk> {
    // Of two entries of `names` with one name, the later counts.
    let mut by_tag = IndexMap::new();
    for (id, body) in high.states.into_iter().filter(|(id, _)| !is_internal(id)) {
        for (state, run) in declarations(&body) {
            let Some(fun) = run.iter().find_map(Value::as_str) else { continue };
            let mut low = map! { "state" => state.clone(), "name" => id.clone() };
            for key in ["__sls__", "__env__", "__sls_included_from__"] {
                low.extend(body.get(key).map(|value| (key.into(), value.clone())));
            }
            low.insert("__id__".into(), id.clone());
            let names = add_arguments(&mut low, run, &id);
            let Some(lows) = one_for_each_name(low, &names) else {
                errors.push(format!(
                    "The 'names' argument in state '{id}' in SLS '{}' has an entry whose arguments are not formed as \
                     a list of dictionaries",
                    field(&body, "__sls__")
                ));
                continue;
            };
            for mut low in lows {
                low.insert("fun".into(), fun.into());
                let (state, id) = (state.to_string(), id.to_string());
                if !WATCHING_MODULES.contains(&state.as_str()) && !cx.may_react_in_python(&state) {
                    demote_watches(&mut low);
                }
                let chunk = Chunk { state, fun: fun.into(), id, low, requisites: Vec::new() };
                by_tag.insert(chunk.tag(), chunk);
            }
        }
    }
    by_tag.into_values().collect()
}

/// As in Salt, the last of two like arguments counts. But an earlier `onlyif`, `require` or `watch` still holds a state back.
fn set(low: &mut Map, key: &Value, value: &Value) {
    let listed = |value: &Value| value.as_list().unwrap_or(std::slice::from_ref(value)).to_vec();
    match (key.as_str(), low.insert(key.clone(), value.clone()).filter(|old| old.is_truthy() && old != value)) {
        (Some("onlyif"), Some(old)) => drop(low.insert(key.clone(), [listed(&old), listed(value)].concat().into())),
        (Some("require" | "watch"), Some(old)) => {
            list_in(low, &OVERRIDDEN.into()).push(map! { key.clone() => old }.into())
        }
        _ => {}
    }
}

/// Returns the entries of `names`, without repeats.
fn add_arguments<'a>(low: &mut Map, run: &'a [Value], id: &Value) -> Vec<&'a Value> {
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for (key, value) in run.iter().filter_map(Value::as_map).flatten() {
        match key.as_str() {
            Some("names") => {
                names.extend(value.as_list().into_iter().flatten().filter(|name| seen.insert(name.repr())))
            }
            Some("state") => {}
            Some("name") if value.as_str().is_none() => drop(low.insert(key.clone(), id.clone())),
            _ => set(low, key, value),
        }
    }
    names
}

fn one_for_each_name(low: Map, names: &[&Value]) -> Option<Vec<Map>> {
    if names.is_empty() {
        return Some(vec![low]);
    }
    let named = |(index, entry): (usize, &&Value)| {
        let mut low = low.clone();
        let (name, arguments) = match first_entry(entry) {
            Some((name, arguments)) => (name, arguments.as_list()?),
            None => (*entry, &[][..]),
        };
        low.insert("name".into(), name.clone());
        for argument in arguments {
            argument.as_map()?.iter().for_each(|(key, value)| set(&mut low, key, value));
        }
        low.insert("name_order".into(), (index + 1).into());
        Some(low)
    };
    names.iter().enumerate().map(named).collect()
}

fn demote_watches(low: &mut Map) {
    for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
        if let Some(Value::List(references)) = low.get(watch).cloned() {
            list_in(low, &require.into()).extend(references);
            low.shift_remove(watch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::WATCHING_MODULES;
    use crate::engine::registry::{state, state_names};

    #[test]
    fn a_state_that_reacts_keeps_its_watches() {
        let is_listed = |name: &str| WATCHING_MODULES.contains(&name.split('.').next().unwrap());
        let deaf: Vec<_> = state_names().into_iter().filter(|it| state(it).unwrap().reacts && !is_listed(it)).collect();
        assert_eq!(deaf, [""; 0]);
    }
}
