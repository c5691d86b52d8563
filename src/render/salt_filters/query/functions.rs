//! JMESPath's functions.

use super::parse::Node;
use super::{Search, has_order};
use crate::base::value::python;
use crate::base::{Map, Result, Value, json};
use crate::render::salt_filters::call::{entries, expected, fault, identity, text};
use crate::render::salt_filters::text::to_number;

impl Search {
    pub(super) fn call(&self, name: &str, arguments: &[Node], data: &Value) -> Result<Value> {
        match (name, arguments) {
            ("map", [Node::Reference(each), list])
            | ("sort_by" | "min_by" | "max_by", [list, Node::Reference(each)]) => {
                let list = self.find(list, data)?;
                let items = list.as_list().ok_or_else(|| expected("a list", &list).at(name))?;
                let keys = self.find_in_each(each, items)?;
                if name == "map" { Ok(keys.into()) } else { ordered(name.trim_end_matches("_by"), items, &keys) }
            }
            _ => plain(name, &arguments.iter().map(|argument| self.find(argument, data)).collect::<Result<Vec<_>>>()?),
        }
    }
}

fn plain(name: &str, arguments: &[Value]) -> Result<Value> {
    use Value::{Float, Int, List, Null, Str};

    Ok(match (name, arguments) {
        ("abs", [Int(number)]) => number.saturating_abs().into(),
        ("abs", [Float(number)]) => number.abs().into(),
        ("ceil" | "floor", [Int(number)]) => Int(*number),
        ("ceil", [Float(number)]) => Int(number.ceil() as i128),
        ("floor", [Float(number)]) => Int(number.floor() as i128),
        ("avg", [List(items)]) if items.is_empty() => Null,
        ("avg", [List(items)]) => Float(total(items)? / items.len() as f64),
        ("sum", [List(items)]) => {
            let whole = items.iter().try_fold(0_i128, |sum, item| sum.checked_add(item.as_int()?));
            whole.map_or_else(|| total(items).map(Float), |sum| Ok(Int(sum)))?
        }
        ("min" | "max" | "sort", [List(items)]) => ordered(name, items, items)?,
        ("contains", [List(items), wanted]) => items.iter().any(|item| identity(item) == identity(wanted)).into(),
        ("contains", [Str(whole), Str(part)]) => whole.contains(part).into(),
        ("starts_with", [Str(whole), Str(part)]) => whole.starts_with(part).into(),
        ("ends_with", [Str(whole), Str(part)]) => whole.ends_with(part).into(),
        ("join", [Str(glue), List(items)]) => items.iter().map(text).collect::<Result<Vec<_>>>()?.join(glue).into(),
        ("keys", [Value::Map(map)]) => map.keys().cloned().collect(),
        ("values", [Value::Map(map)]) => map.values().cloned().collect(),
        ("length", [Str(text)]) => text.chars().count().into(),
        ("length", [List(items)]) => items.len().into(),
        ("length", [Value::Map(map)]) => map.len().into(),
        ("merge", [_, ..]) => {
            let maps = arguments.iter().map(entries).collect::<Result<Vec<_>>>()?;
            maps.into_iter().flat_map(Map::clone).collect::<Map>().into()
        }
        ("not_null", [_, ..]) => arguments.iter().find(|argument| !argument.is_null()).cloned().into(),
        ("reverse", [Str(text)]) => Str(text.chars().rev().collect()),
        ("reverse", [List(items)]) => items.iter().rev().cloned().collect(),
        ("to_array", [same @ List(_)]) | ("to_string", [same @ Str(_)]) => same.clone(),
        ("to_array", [_]) => List(arguments.into()),
        ("to_string", [value]) => compact(value).into(),
        ("to_number", [value]) => {
            to_number(value).ok().filter(|number| has_order(value) && number.as_str().is_none()).into()
        }
        ("type", [value]) => Value::from(match value {
            Null => "null",
            Value::Bool(_) => "boolean",
            Int(_) | Float(_) => "number",
            Str(_) | Value::Bytes(_) => "string",
            List(_) => "array",
            Value::Map(_) => "object",
        }),
        _ => {
            let kinds: Vec<_> = arguments.iter().map(Value::kind).collect();
            return Err(fault(format!("the query has no function {name}({})", kinds.join(", "))));
        }
    })
}

fn total(items: &[Value]) -> Result<f64> {
    let number = |item: &Value| match *item {
        Value::Int(number) => Ok(number as f64),
        Value::Float(number) => Ok(number),
        _ => Err(expected("a number", item)),
    };
    items.iter().map(number).sum()
}

/// `sort`, `min` or `max`, with a key for each item.
fn ordered(name: &str, items: &[Value], keys: &[Value]) -> Result<Value> {
    if !keys.iter().all(|key| has_order(key) && key.kind() == keys[0].kind()) {
        return Err(fault(format!("{name} needs only numbers, or only text")));
    }
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    pairs.sort_by(|a, b| if name == "max" { python::order(b.0, a.0) } else { python::order(a.0, b.0) });
    let mut sorted = pairs.into_iter().map(|(_, item)| item.clone());
    Ok(if name == "sort" { sorted.collect() } else { sorted.next().into() })
}

/// JSON without spaces.
fn compact(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(",");
    match value {
        Value::List(items) => format!("[{}]", joined(items.iter().map(compact).collect())),
        Value::Map(map) => {
            let entry = |(key, value): (&Value, _)| format!("{}:{}", compact(&key.to_string().into()), compact(value));
            format!("{{{}}}", joined(map.iter().map(entry).collect()))
        }
        _ => json::to_string(value, &json::Style { escape: Some(|_| true), ..json::Style::default() }),
    }
}
