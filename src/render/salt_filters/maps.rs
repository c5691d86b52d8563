//! Filters for maps.

use super::call::{Call, entries, expected, fault, identity, items, text};
use super::{Table, table};
use crate::base::{Map, Result, Value, map};

/// The most steps in the path of a key that a filter makes.
const MAX_STEPS: usize = 100;

pub const FILTERS: Table = table! {
    "set_dict_key_value"("keys", "value", "delimiter", "ordered_dict") => |call| change(call, |place, value| {
        *place = value.clone();
        Ok(())
    }),
    "update_dict_key_value"("keys", "value", "delimiter", "ordered_dict") => |call| change(call, |place, value| {
        if place.is_null() {
            *place = Map::new().into();
        }
        let Value::Map(map) = place else { return Err(expected("a map at the last key", place)) };
        map.extend(pairs(value)?);
        Ok(())
    }),
    "append_dict_key_value"("keys", "value", "delimiter", "ordered_dict") => |call| change(call, |place, value| {
        list_at(place).map(|list| list.push(value.clone()))
    }),
    "extend_dict_key_value"("keys", "value", "delimiter", "ordered_dict") => |call| change(call, |place, value| {
        list_at(place)?.extend_from_slice(&items(value)?);
        Ok(())
    }),
    "compare_dicts"("new") => |call| {
        let (old, new) = (entries(call.value)?, entries(call.required("new")?)?);
        let changes = new.keys().chain(old.keys()).filter_map(|key| {
            let change = match (old.get(key).cloned(), new.get(key).cloned()) {
                (Some(old), None) => map! { "new" => "", "old" => old },
                (Some(old), Some(new)) if identity(&old) == identity(&new) => return None,
                (old, new) => map! { "old" => old.unwrap_or_else(|| "".into()), "new" => new },
            };
            Some((key.clone(), change.into()))
        });
        Ok(changes.collect::<Map>().into())
    },
    "to_entries"() => |call| {
        let entry = |key: Value, value: &Value| map! { "key" => key, "value" => value.clone() };
        Ok(match call.value {
            Value::List(items) => items.iter().enumerate().map(|(at, item)| entry(at.into(), item)).collect(),
            other => entries(other)?.iter().map(|(key, value)| entry(key.clone(), value)).collect(),
        })
    },
    "from_entries"() => |call| {
        let mut map = Map::new();
        for entry in &*items(call.value)? {
            let entry = entries(entry)?;
            let field = |name: &str| {
                let is_it = |key: &Value| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
                entry.iter().rev().find(|(key, _)| is_it(key)).map(|(_, value)| value.clone())
            };
            let key = ["key", "name"].into_iter().filter_map(field).find(Value::is_truthy);
            map.extend(key.map(|key| (key, field("value").unwrap_or_default())));
        }
        Ok(map.into())
    },
    "json_encode_dict" | "json_decode_dict"() => |call| entries(call.value).map(|_| encoded(call.value)),
    "json_encode_list" | "json_decode_list"() => |call| Ok(items(call.value)?.iter().map(encoded).collect()),
    "mysql_to_dict"("key") => table_rows,
};

/// Returns the whole map, after `edit` has had the place that `keys` names.
fn change(call: &Call, edit: fn(&mut Value, &Value) -> Result<()>) -> Result<Value> {
    let steps: Vec<_> = text(call.required("keys")?)?.split(call.text_or("delimiter", ":")?).collect();
    if steps.len() > MAX_STEPS {
        return Err(fault(format!("the path has more than the limit of {MAX_STEPS} steps")));
    }
    let mut whole = Value::Map(entries(call.value)?.clone());
    let mut place = &mut whole;
    for step in steps {
        if place.as_map().is_none() {
            *place = Map::new().into();
        }
        place = match place {
            Value::Map(map) => map.entry(step.into()).or_default(),
            other => other,
        };
    }
    edit(place, call.required("value")?)?;
    Ok(whole)
}

fn list_at(place: &mut Value) -> Result<&mut Vec<Value>> {
    if place.is_null() {
        *place = Value::List(Vec::new());
    }
    match place {
        Value::List(items) => Ok(items),
        other => Err(expected("a list at the last key", other)),
    }
}

/// What Python's `dict.update` takes: a map, or a list of pairs.
fn pairs(value: &Value) -> Result<Map> {
    let Value::List(items) = value else { return entries(value).cloned() };
    let pair = |item: &Value| match item.as_list() {
        Some([key, value]) => Ok((key.clone(), value.clone())),
        _ => Err(expected("a key and a value", item)),
    };
    items.iter().map(pair).collect()
}

fn encoded(value: &Value) -> Value {
    match value {
        Value::Str(text) => Value::Bytes(text.clone().into()),
        Value::List(items) => items.iter().map(encoded).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (encoded(key), encoded(value))).collect()),
        _ => value.clone(),
    }
}

/// Reads the table that the mysql client prints.
fn table_rows(call: &Call) -> Result<Value> {
    let (lines, key) = (items(call.value)?, call.required("key")?);
    let lines = lines.iter().map(text).collect::<Result<Vec<_>>>()?;
    let mut lines = lines.into_iter().filter(|line| line.contains('|') && !line.starts_with('+'));
    let mut headers: Vec<_> = lines.next().unwrap_or_default().split('|').skip(1).map(str::trim).collect();
    headers.pop();
    let row = |line: &str| {
        let cells = headers.iter().zip(line.split('|').skip(1));
        let row = cells.map(|(header, cell)| Ok(((*header).into(), super::text::to_number(&cell.trim().into())?)));
        let row = row.collect::<Result<Map>>()?;
        Ok((row.get(key).ok_or_else(|| fault(format!("there is no column '{key}'")))?.clone(), row.into()))
    };
    lines.map(row).collect::<Result<Map>>().map(Value::Map)
}
