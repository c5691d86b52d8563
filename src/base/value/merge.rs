//! Combining maps, in each of Salt's ways.

use crate::base::{Error, Map, Result, Value};

/// A template's `defaults` under its `context`. Only the outermost keys merge.
pub fn shallow(base: Option<&Map>, update: Option<&Map>) -> Map {
    base.into_iter().chain(update).flat_map(Map::clone).collect()
}

/// Salt's `dictupdate.update`: maps merge at every depth, and anything else in `update` replaces what was there.
pub fn recursive(base: &mut Map, update: Map) {
    recursive_with(base, update, false);
}

/// With `merge_lists`, a list gains the items that it lacks.
pub fn recursive_with(base: &mut Map, update: Map, merge_lists: bool) {
    for (key, value) in update {
        match (base.entry(key).or_default(), value) {
            (Value::Map(inner), Value::Map(update)) => recursive_with(inner, update, merge_lists),
            (Value::List(items), Value::List(more)) if merge_lists => extend_with_new(items, more),
            (place, value) => *place = value,
        }
    }
}

/// Repeats within `more` stay.
pub fn extend_with_new(items: &mut Vec<Value>, mut more: Vec<Value>) {
    let known: std::collections::HashSet<&Value> = items.iter().collect();
    more.retain(|item| !known.contains(item));
    items.extend(more);
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    #[default]
    Recurse,
    /// Top-level keys are replaced whole.
    Overwrite,
    /// A key in both gets the list of its two values. Keys that only the update has are dropped.
    List,
    /// As `Recurse`, but lists never merge.
    None,
}

impl Strategy {
    pub fn from_name(name: &str) -> Result<Self> {
        match name {
            "smart" | "recurse" => Ok(Self::Recurse),
            "overwrite" => Ok(Self::Overwrite),
            "list" => Ok(Self::List),
            "none" => Ok(Self::None),
            _ => Err(Error::unsupported(format!("the merging strategy '{name}' is not supported"))
                .hint("use smart, recurse, overwrite, list or none")),
        }
    }

    /// Salt's `dictupdate.merge`.
    pub fn merge(self, base: &mut Map, mut update: Map, merge_lists: bool) {
        match self {
            Self::Recurse => recursive_with(base, update, merge_lists),
            Self::None => recursive(base, update),
            Self::Overwrite => base.extend(update),
            Self::List => {
                for (key, value) in base {
                    if let Some(other) = update.swap_remove(key) {
                        *value = Value::List(vec![std::mem::take(value), other]);
                    }
                }
            }
        }
    }
}
