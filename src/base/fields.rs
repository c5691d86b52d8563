//! Reads a map of options one key at a time, so that whatever is left over can be refused by name.

use super::{Error, Map, Result, Value, text};

pub struct Fields {
    left: Map,
    known: Vec<&'static str>,
}

pub fn mismatch(key: &str, expected: &str, found: &Value) -> Error {
    Error::config(format!("`{key}` must be {expected}, not {}", found.kind()))
}

impl Fields {
    /// Nothing counts as an empty map.
    pub fn of(value: &Value) -> Result<Self> {
        match value {
            Value::Null => Ok(Self::new(Map::new())),
            Value::Map(map) => Ok(Self::new(map.clone())),
            other => Err(Error::config(format!("expected a map, found {}", other.kind()))),
        }
    }

    pub fn new(left: Map) -> Self {
        Self { left, known: Vec::new() }
    }

    /// A key without a value counts as absent.
    pub fn take(&mut self, key: &'static str) -> Option<Value> {
        self.known.push(key);
        self.left.shift_remove(key).filter(|value| !value.is_null())
    }

    fn typed<T>(&mut self, key: &'static str, expected: &str, read: fn(&Value) -> Option<T>) -> Result<Option<T>> {
        self.take(key).map(|value| read(&value).ok_or_else(|| mismatch(key, expected, &value))).transpose()
    }

    pub fn flag(&mut self, key: &'static str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn count(&mut self, key: &'static str) -> Result<Option<u32>> {
        self.typed(key, "a whole number from 0 up", |value| value.to_string().parse().ok())
    }

    pub fn number(&mut self, key: &'static str) -> Result<Option<f64>> {
        self.typed(key, "a number", number)
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        self.typed(key, "text", |value| value.as_str().map(Into::into))
    }

    pub fn list(&mut self, key: &'static str) -> Result<Option<Vec<Value>>> {
        self.typed(key, "a list", |value| value.as_list().map(Into::into))
    }

    pub fn map(&mut self, key: &'static str) -> Result<Option<Map>> {
        self.typed(key, "a map", |value| value.as_map().cloned())
    }

    /// Reads each entry of a map that must have some, with its name.
    pub fn each<T>(&mut self, key: &'static str, read: fn(String, &Value) -> Result<T>) -> Result<Vec<T>> {
        let all = self.map(key)?.filter(|all| !all.is_empty()).ok_or_else(|| required(key))?;
        all.iter().map(|(name, value)| read(name.to_string(), value).map_err(|error| error.at(name))).collect()
    }

    /// All that has not been taken.
    pub fn rest(&mut self) -> Map {
        std::mem::take(&mut self.left)
    }

    pub fn finish(self) -> Result<()> {
        let Some((key, _)) = self.left.first() else { return Ok(()) };
        let error = Error::config(format!("`{key}` is not supported"));
        Err(match text::nearest(&key.to_string(), self.known.iter().copied()) {
            Some(meant) => error.hint(format!("did you mean `{meant}`?")),
            None if self.known.is_empty() => error,
            None => error.hint(format!("there are: {}", self.known.join(", "))),
        })
    }
}

pub fn required(key: &str) -> Error {
    Error::config(format!("`{key}` is required"))
}

/// Also from text.
pub fn number(value: &Value) -> Option<f64> {
    value.to_string().trim().parse().ok().filter(|number: &f64| number.is_finite())
}
