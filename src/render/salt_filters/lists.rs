//! Filters for lists, and lists as sets.

use std::collections::HashSet;

use super::call::{Call, count, expected, fault, identity, items, text};
use super::{Table, table};
use crate::base::{Map, Result, Value};

pub const FILTERS: Table = table! {
    "is_iter"() => |call| Ok(is_iter(call.value).into()),
    "unique"() => |call| Ok(unique(items(call.value)?.iter()).into()),
    "union"("lst2") => |call| Ok(unique(items(call.value)?.iter().chain(&*items(call.required("lst2")?)?)).into()),
    "intersect"("lst2") => |call| Ok(unique(sift(call.value, call.required("lst2")?, true)?.iter()).into()),
    "difference"("lst2") => |call| Ok(unique(sift(call.value, call.required("lst2")?, false)?.iter()).into()),
    "symmetric_difference"("lst2") => |call| {
        let (ours, theirs) = (call.value, call.required("lst2")?);
        Ok(unique(sift(ours, theirs, false)?.iter().chain(&sift(theirs, ours, false)?)).into())
    },
    "compare_lists"("new") => |call| {
        let (old, new) = (call.value, call.required("new")?);
        let sides = [("new", sift(new, old, false)?), ("old", sift(old, new, false)?)];
        let changed = sides.into_iter().filter(|(_, items)| !items.is_empty());
        Ok(changed.map(|(side, items)| (side.into(), items.into())).collect::<Map>().into())
    },
    "avg"() => average,
    "exactly_one_true"() => |call| Ok((true_items(call.value)? == 1).into()),
    "exactly_n_true"("amount") => |call| Ok((true_items(call.value)? == call.count("amount")?.unwrap_or(1)).into()),
    "substring_in_list"("list_to_search") => |call| {
        for item in &*items(call.required("list_to_search")?)? {
            let holds_it = match item {
                Value::Str(whole) => whole.contains(text(call.value)?),
                _ => items(item)?.contains(call.value),
            };
            if holds_it {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    },
    "sorted_ignorecase"() => |call| {
        let items = items(call.value)?;
        let mut texts = items.iter().map(text).collect::<Result<Vec<_>>>()?;
        texts.sort_by_cached_key(|text| text.to_lowercase());
        Ok(texts.into())
    },
    "flatten"("levels", "preserve_nulls") => |call| {
        let (mut flat, levels) = (Vec::new(), call.optional("levels").map_or(Ok(usize::MAX), count)?);
        flatten(call.value, levels, call.flag("preserve_nulls"), &mut flat)?;
        Ok(flat.into())
    },
};

fn is_iter(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Map(_) | Value::Bytes(_))
}

fn unique<'a>(items: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(identity(item))).cloned().collect()
}

/// The items of `ours` that `theirs` has too, or else those that it lacks.
fn sift(ours: &Value, theirs: &Value, shared: bool) -> Result<Vec<Value>> {
    let known: HashSet<_> = items(theirs)?.iter().map(identity).collect();
    let is_theirs = |item: &Value| match (theirs, item) {
        (Value::Str(whole), Value::Str(part)) => whole.contains(part),
        _ => known.contains(&identity(item)),
    };
    Ok(items(ours)?.iter().filter(|item| is_theirs(item) == shared).cloned().collect())
}

fn true_items(value: &Value) -> Result<usize> {
    Ok(items(value)?.iter().filter(|item| item.is_truthy()).count())
}

fn average(call: &Call) -> Result<Value> {
    let number = |value: &Value| match *value {
        Value::Bool(flag) => Ok(f64::from(flag)),
        Value::Int(number) => Ok(number as f64),
        Value::Float(number) => Ok(number),
        _ => Err(expected("a number", value)),
    };
    Ok(Value::Float(match call.value {
        Value::List(items) if items.is_empty() => return Err(fault("an empty list has no average")),
        Value::List(items) => items.iter().map(number).sum::<Result<f64>>()? / items.len() as f64,
        one => number(&super::text::to_number(one)?)?,
    }))
}

fn flatten(value: &Value, levels: usize, keeps_nulls: bool, flat: &mut Vec<Value>) -> Result<()> {
    for item in &*items(value)? {
        if is_iter(item) && levels > 0 {
            flatten(item, levels - 1, keeps_nulls, flat)?;
        } else if keeps_nulls || !(item.is_null() || matches!(item.as_str(), Some("None" | "null"))) {
            flat.push(item.clone());
        }
    }
    Ok(())
}
