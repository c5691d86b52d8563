//! `data.*`: values that a host keeps between jobs.

use crate::base::{Error, Map, Result, Value, yaml};
use crate::engine::files::stored::StoredMap;
use crate::engine::{Ctx, functions};

functions! {
    /// Return everything in the host's data store.
    struct Items as "data.items" | "data.load", Reads => items {}

    /// List the store's keys.
    struct Keys as "data.keys", Reads => keys {}

    /// List the store's values.
    struct Values as "data.values", Reads => values {}

    /// Return a key's value, or a list with those of several keys.
    struct Get as "data.get", Reads => get {
        /// A key, or a list of keys.
        key: Value,
        /// For a key that is not there. Without it, a list leaves that key out.
        default: Value = None,
    }

    /// Tell whether the store has a key.
    struct HasKey as "data.has_key", Reads => has_key {
        /// The key.
        key: Value,
    }

    /// Store a value.
    struct Update as "data.update" => update {
        /// The key.
        key: Value,
        /// The value.
        value: Value,
    }

    /// Store a value only if the key has another given one. Returns whether it had.
    struct Cas as "data.cas" => cas {
        /// The key.
        key: Value,
        /// The new value.
        value: Value,
        /// The value that it must have.
        old_value: Value,
    }

    /// Remove a key, and return its value.
    struct Pop as "data.pop" => pop {
        /// The key.
        key: Value,
        /// For a key that is not there.
        default: Value = None,
    }

    /// Replace everything in the store.
    struct Dump as "data.dump" => dump {
        /// A map, or its text.
        new_data: Value,
    }

    /// Empty the store.
    struct Clear as "data.clear" => clear {}
}

fn store(cx: &Ctx) -> Result<StoredMap> {
    StoredMap::in_cache(cx.opts, "datastore")
}

fn items(_: Items, cx: &Ctx) -> Result<Map> {
    store(cx)?.read(cx.host())
}

fn keys(_: Keys, cx: &Ctx) -> Result<Value> {
    Ok(items(Items {}, cx)?.into_keys().collect())
}

fn values(_: Values, cx: &Ctx) -> Result<Value> {
    Ok(items(Items {}, cx)?.into_values().collect())
}

fn get(Get { key, default }: Get, cx: &Ctx) -> Result<Value> {
    let all = items(Items {}, cx)?;
    let fallback = Some(&default).filter(|default| !default.is_null());
    Ok(match key.as_list() {
        Some(keys) => keys.iter().filter_map(|key| all.get(key).or(fallback).cloned()).collect(),
        None => all.get(&key).unwrap_or(&default).clone(),
    })
}

fn has_key(args: HasKey, cx: &Ctx) -> Result<bool> {
    Ok(items(Items {}, cx)?.contains_key(&args.key))
}

fn update(Update { key, value }: Update, cx: &Ctx) -> Result<bool> {
    if matches!(key, Value::List(_) | Value::Map(_)) {
        return Err(Error::invocation(format!("a key is text or a number, not {}", key.repr())));
    }
    store(cx)?.edit(cx.host(), |all| all.insert(key, value)).map(|_| true)
}

fn cas(Cas { key, value, old_value }: Cas, cx: &Ctx) -> Result<bool> {
    store(cx)?
        .edit(cx.host(), |all| all.get_mut(&key).filter(|now| **now == old_value).map(|now| *now = value).is_some())
}

fn pop(args: Pop, cx: &Ctx) -> Result<Value> {
    store(cx)?.edit(cx.host(), |all| all.shift_remove(&args.key).unwrap_or(args.default))
}

fn dump(args: Dump, cx: &Ctx) -> Result<bool> {
    let given = match args.new_data {
        Value::Str(text) => yaml::load(&text, "new_data")?,
        other => other,
    };
    let Value::Map(new) = given else { return Ok(cx.failing(false)) };
    store(cx)?.edit(cx.host(), |all| *all = new).map(|()| true)
}

fn clear(_: Clear, cx: &Ctx) -> Result<bool> {
    store(cx)?.remove(cx.host()).map(|()| true)
}
