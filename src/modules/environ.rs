//! `environ.*`: read natron's own environment variables.

use crate::engine::{Ctx, Entry, Function, OneOrMany, args};
use crate::value::{Map, Result, Value};

pub const FUNCTIONS: &[Entry] =
    &[Entry::of::<Get>(), Entry::of::<HasValue>(), Entry::of::<Item>(), Entry::of::<Items>()];

args! {
    /// Return an environment variable.
    struct Get as "environ.get" {
        /// Its name.
        key: String,
        /// What to return if it is not set.
        default: Value = "",
    }

    /// Tell whether an environment variable is set.
    struct HasValue as "environ.has_value" {
        /// Its name.
        key: String,
        /// The value that it must have.
        value: Option<String> = None,
    }

    /// Return a map of the named environment variables.
    struct Item as "environ.item" {
        /// Their names.
        keys: OneOrMany<String>,
        /// What stands for one that is not set.
        default: Value = "",
    }

    /// Return all environment variables.
    struct Items as "environ.items" {}
}

fn variables(cx: &Ctx) -> Map {
    let text = |part: std::ffi::OsString| Value::from(&*part.to_string_lossy());
    cx.host().environment().into_iter().map(|(name, value)| (text(name), text(value))).collect()
}

impl Function for Get {
    type Output = Value;

    fn call(self, cx: &Ctx) -> Result<Value> {
        Ok(variables(cx).swap_remove(self.key.as_str()).unwrap_or(self.default))
    }
}

impl Function for HasValue {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let found = variables(cx).swap_remove(self.key.as_str());
        Ok(found.is_some_and(|found| self.value.is_none_or(|wanted| found == wanted.into())))
    }
}

impl Function for Item {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let all = variables(cx);
        Ok(self.keys.0.iter().map(|key| (key.into(), all.get(key.as_str()).unwrap_or(&self.default).clone())).collect())
    }
}

impl Function for Items {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        Ok(variables(cx))
    }
}
