//! Every declared function and state, by name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::fileserver::TreeNeeds;
use super::{Bound, Ctx, Signature, StateEntry};
use crate::base::config::Use;
use crate::base::job::Request;
use crate::base::text::nearest;
use crate::base::{Error, ErrorKind, Map, Result, Value};

pub struct FunctionEntry {
    pub signature: Signature,
    pub call: fn(&mut Bound, &Ctx) -> Result<Value>,
}

inventory::collect!(FunctionEntry);
inventory::collect!(StateEntry);

type Table<T> = BTreeMap<&'static str, &'static T>;

static FUNCTIONS: LazyLock<Table<FunctionEntry>> = LazyLock::new(|| by_name(|it| &it.signature));
static STATES: LazyLock<Table<StateEntry>> = LazyLock::new(|| by_name(|it| &it.signature));

fn by_name<T: inventory::Collect>(signature: fn(&T) -> &Signature) -> Table<T> {
    let named = |entry: &'static T| signature(entry).names.iter().map(move |name| (*name, entry));
    inventory::iter::<T>.into_iter().flat_map(named).collect()
}

pub fn function(name: &str) -> Result<&'static FunctionEntry> {
    let missing = || Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available.")).hint(advice(name));
    FUNCTIONS.get(name).copied().ok_or_else(missing)
}

pub fn has_function(name: &str) -> bool {
    FUNCTIONS.contains_key(name)
}

/// Every name and alias, sorted.
pub fn function_names() -> Vec<&'static str> {
    FUNCTIONS.keys().copied().collect()
}

pub fn state(name: &str) -> Option<&'static StateEntry> {
    STATES.get(name).copied()
}

pub fn state_names() -> Vec<&'static str> {
    STATES.keys().copied().collect()
}

/// A built-in function that reads no file need not wait for git only to learn whether the tree replaces it.
pub fn tree_needs(Request { function, arguments, .. }: &Request, opts: &Map) -> TreeNeeds {
    let named = arguments.iter().find(|given| given.name.as_deref() == Some("saltenv")).map(|given| &given.value);
    let saltenv = named.into_iter().chain(opts.get("saltenv")).find_map(Value::as_str).unwrap_or("base").into();
    let reads_tree = !Use::of_call(function, arguments).is_empty() || function.starts_with("saltutil.");
    TreeNeeds { saltenv, is_current: reads_tree || !has_function(function) }
}

/// "did you mean ...?", for a state that natron lacks.
pub fn near_states(typed: &str) -> Option<String> {
    near_names(typed, &state_names())
}

pub fn near_functions(typed: &str) -> Option<String> {
    near_names(typed, &function_names())
}

fn advice(typed: &str) -> String {
    if let Some(advice) = near_functions(typed) {
        return advice;
    }
    let module = typed.split('.').next();
    match module.filter(|_| FUNCTIONS.keys().any(|name| name.split('.').next() == module)) {
        Some(module) => format!("`sys.list_functions {module}` lists that module's functions"),
        None => "`sys.list_functions` lists the functions that natron has".to_owned(),
    }
}

fn near_names(typed: &str, names: &[&'static str]) -> Option<String> {
    const MOST_NAMES: usize = 6;
    let mut near: Vec<_> = names.iter().copied().filter(|name| name.starts_with(typed)).collect();
    if near.is_empty() {
        near.extend(nearest(typed, names.iter().copied()));
    }
    if near.is_empty() {
        near.extend(names.iter().filter(|name| name.split_once('.').is_some_and(|(_, last)| last == typed)));
    }
    (1..=MOST_NAMES).contains(&near.len()).then(|| format!("did you mean {}?", near.join(" or ")))
}
