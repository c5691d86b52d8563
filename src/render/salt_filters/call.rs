//! A filter's arguments, and Python's ways with them.

use std::borrow::Cow;

use crate::base::value::python;
use crate::base::{Error, Map, Result, Value};

/// The longest list or text that a filter makes out of a short input.
const MAX_ITEMS: usize = 1 << 20;

pub struct Call<'a> {
    pub value: &'a Value,
    pub arguments: &'a [Value],
    keywords: &'a Map,
    parameters: &'static [&'static str],
}

pub fn run(
    parameters: &'static [&'static str],
    body: fn(&Call) -> Result<Value>,
    value: &Value,
    arguments: &[Value],
    keywords: &Map,
) -> Result<Value> {
    let takes_all = parameters.first() == Some(&"*");
    if arguments.len() > parameters.len() && !takes_all {
        return Err(fault(format!("takes at most {} arguments, not {}", parameters.len(), arguments.len())));
    }
    for name in keywords.keys() {
        match parameters.iter().position(|parameter| name.as_str() == Some(parameter)) {
            None => return Err(fault(format!("there is no argument '{name}'"))),
            Some(at) if at < arguments.len() && !takes_all => return Err(fault(format!("'{name}' is given twice"))),
            Some(_) => {}
        }
    }
    body(&Call { value, arguments, keywords, parameters })
}

impl<'a> Call<'a> {
    fn given(&self, name: &str) -> Option<&'a Value> {
        let position = self.parameters.iter().take_while(|known| **known != "*").position(|known| *known == name);
        position.and_then(|at| self.arguments.get(at)).or_else(|| self.keywords.get(name))
    }

    /// An argument of `None` counts as absent.
    pub fn optional(&self, name: &str) -> Option<&'a Value> {
        self.given(name).filter(|value| !value.is_null())
    }

    pub fn required(&self, name: &str) -> Result<&'a Value> {
        self.given(name).ok_or_else(|| fault(format!("the argument '{name}' is missing")))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.given(name).is_some_and(Value::is_truthy)
    }

    pub fn text_or(&self, name: &str, default: &'a str) -> Result<&'a str> {
        self.optional(name).map_or(Ok(default), text)
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        self.optional(name).map(count).transpose()
    }
}

pub fn fault(message: impl Into<String>) -> Error {
    Error::execution(message)
}

/// It names the kind found and not the value, which may be a secret.
pub fn expected(wanted: &str, found: &Value) -> Error {
    fault(format!("expected {wanted}, found {}", found.kind()))
}

pub fn text(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| expected("text", value))
}

pub fn bytes(value: &Value) -> Result<&[u8]> {
    if let Value::Bytes(bytes) = value { Ok(bytes) } else { text(value).map(str::as_bytes) }
}

pub fn entries(value: &Value) -> Result<&Map> {
    value.as_map().ok_or_else(|| expected("a map", value))
}

pub fn count(value: &Value) -> Result<usize> {
    python::key_identity(value).as_int().ok_or_else(|| expected("a whole number that is not negative", value))
}

pub fn within_limit(size: usize) -> Result<usize> {
    if size > MAX_ITEMS {
        return Err(fault(format!("the result would have more than the limit of {MAX_ITEMS} items")));
    }
    Ok(size)
}

/// What a `for` loop would get.
pub fn items(value: &Value) -> Result<Cow<'_, [Value]>> {
    Ok(match value {
        Value::List(items) => items.into(),
        Value::Map(map) => map.keys().cloned().collect(),
        Value::Str(text) => text.chars().map(|c| c.to_string().into()).collect(),
        Value::Bytes(bytes) => bytes.iter().map(|byte| Value::Int((*byte).into())).collect(),
        _ => return Err(expected("a list", value)),
    })
}

/// Two values have the same identity if Python calls them equal.
pub fn identity(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(identity).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (identity(key), identity(value))).collect()),
        _ => python::key_identity(value),
    }
}
