//! A map of values.

use std::fmt;
use std::ops::{Deref, DerefMut};

use indexmap::{IndexMap, map};

use crate::base::Value;

/// Keeps insertion order, as Python does. Look a text key up with `map.get("key")`.
///
/// The box makes a [`Value`] 32 bytes instead of 80, and the code that moves values about much smaller.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Map(Box<IndexMap<Value, Value>>);

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline(never)]
    #[must_use]
    pub fn with(mut self, key: impl Into<Value>, value: Value) -> Self {
        self.0.insert(key.into(), value);
        self
    }

    pub fn first(&self) -> Option<(&Value, &Value)> {
        self.0.first()
    }

    pub fn into_keys(self) -> map::IntoKeys<Value, Value> {
        self.0.into_keys()
    }

    pub fn into_values(self) -> map::IntoValues<Value, Value> {
        self.0.into_values()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Deref for Map {
    type Target = IndexMap<Value, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Extend<(Value, Value)> for Map {
    fn extend<I: IntoIterator<Item = (Value, Value)>>(&mut self, pairs: I) {
        for (key, value) in pairs {
            self.0.insert(key, value);
        }
    }
}

impl FromIterator<(Value, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Value, Value)>>(pairs: I) -> Self {
        let mut map = Self::new();
        map.extend(pairs);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        (*self.0).into_iter()
    }
}

impl<'m> IntoIterator for &'m Map {
    type Item = (&'m Value, &'m Value);
    type IntoIter = map::Iter<'m, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<'m> IntoIterator for &'m mut Map {
    type Item = (&'m Value, &'m mut Value);
    type IntoIter = map::IterMut<'m, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter_mut()
    }
}
