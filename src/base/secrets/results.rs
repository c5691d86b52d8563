//! Masks a function's result, and keeps its shape: programs must still be able to read it.

use super::{MASK, Masker, diff};
use crate::base::{Error, Map, Value};

/// Keys of results, whose values are natron's own.
const OWN: &str = "result retcode pid duration start_time __run_num__ __sls__ __env__";
/// Further keys that stay, even if someone has one for a password.
const FIELDS: &str = "name changes comment warnings __id__ diff old new before after stdout stderr";
const SEPARATOR: &str = "_|-";

fn is_in(list: &str, key: &str) -> bool {
    list.split(' ').any(|listed| listed == key)
}

fn hide_all(value: &mut Value) {
    match value {
        Value::Map(map) => map.values_mut().for_each(hide_all),
        Value::List(items) => items.iter_mut().for_each(hide_all),
        _ if value.is_truthy() => *value = MASK.into(),
        _ => {}
    }
}

/// Gives each key its new form. Those that have become alike get a number.
fn rekey(map: &mut Map, new_keys: Vec<Option<String>>) {
    let mut counts = std::collections::HashMap::new();
    let (old, mut new) = (std::mem::take(map), Map::new());
    let stays: Map =
        old.keys().zip(&new_keys).filter(|(_, new)| new.is_none()).map(|(key, _)| (key.clone(), Value::Null)).collect();
    for ((key, value), new_key) in old.into_iter().zip(new_keys) {
        let Some(wanted) = new_key else {
            new.insert(key, value);
            continue;
        };
        // A state's function stays the last part of its tag.
        let (front, back) = wanted.split_at(wanted.rfind(SEPARATOR).unwrap_or(wanted.len()));
        let (count, mut key) = (counts.entry(wanted.clone()).or_insert(1), wanted.clone());
        while new.contains_key(key.as_str()) || stays.contains_key(key.as_str()) {
            *count += 1;
            key = format!("{front} ({count}){back}");
        }
        new.insert(key.into(), value);
    }
    *map = new;
}

impl Masker {
    /// Returns whether anything was hidden.
    pub fn value(&self, value: &mut Value) -> bool {
        match value {
            Value::Map(map) => self.map(map),
            Value::List(items) => items.iter_mut().fold(false, |any, item| self.value(item) | any),
            _ if self.is_empty() => false,
            Value::Str(text) => self.string(text, None),
            Value::Bytes(bytes) => self.bytes(bytes).map(|masked| *bytes = masked).is_some(),
            Value::Int(_) | Value::Float(_) => {
                let digits = value.to_string();
                let is_secret = digits.len() >= super::names::SHORTEST && self.is_line(&digits);
                is_secret.then(|| *value = MASK.into()).is_some()
            }
            Value::Null | Value::Bool(_) => false,
        }
    }

    pub fn error(&self, mut error: Error) -> Error {
        error.message = self.text(std::mem::take(&mut error.message));
        error.hint = error.hint.take().map(|hint| self.text(hint));
        error
    }

    /// `diff_start` is for a diff that has no heading.
    fn string(&self, text: &mut String, diff_start: Option<usize>) -> bool {
        let in_diff = diff::start(text).or(diff_start).map(|start| diff::masked(self, text, start));
        let masked = self.bytes(in_diff.as_ref().unwrap_or(text).as_bytes()).map(crate::base::text::lossy).or(in_diff);
        masked.filter(|masked| masked != text).map(|masked| *text = masked).is_some()
    }

    fn map(&self, map: &mut Map) -> bool {
        let (mut any, mut replaces_secret, mut new_keys) = (false, false, Vec::new());
        for (at, (key, value)) in map.iter_mut().enumerate() {
            let key = key.as_str().unwrap_or_default();
            if let Some(new_key) = self.key(key, value) {
                new_keys.resize(at, None);
                new_keys.push(Some(new_key));
            }
            let is_masked = match value {
                Value::Str(text) if key == "diff" && !self.is_empty() => self.string(text, Some(0)),
                Value::Str(_) | Value::Int(_) | Value::Float(_) if is_own(key, value) => false,
                _ => self.value(value),
            };
            any |= is_masked;
            replaces_secret |= is_masked && is_in("new after", key);
        }
        if replaces_secret {
            map.iter_mut().filter(|(key, _)| is_in("old before", &key.to_string())).for_each(|(_, old)| hide_all(old));
        }
        if new_keys.is_empty() {
            return any;
        }
        new_keys.resize(map.len(), None);
        rekey(map, new_keys);
        true
    }

    /// `None` if it stays.
    fn key(&self, key: &str, value: &mut Value) -> Option<String> {
        let tag = key.split_once(SEPARATOR).and_then(|(module, rest)| {
            let ((id, rest), report) = (rest.split_once(SEPARATOR)?, value.as_map()?);
            Some((module, id, rest.rsplit_once(SEPARATOR)?, report.get("name") == Some(&MASK.into())))
        });
        let masked = match tag {
            Some((.., false)) if self.is_empty() => return None,
            Some((module, id, (name, function), is_no_log)) => {
                let (mut id, mut name) = (id, name);
                // An id that is one plain word is a label, and the only way to tell which state this is.
                if is_no_log && !(id == name && is_label(id)) {
                    hide_name(value, name, id == name);
                    (id, name) = (if id == name { MASK } else { id }, MASK);
                }
                [module, &self.plain(id.into()), &self.plain(name.into()), function].join(SEPARATOR)
            }
            None if self.is_empty() || is_in(OWN, key) || is_in(FIELDS, key) => return None,
            None => self.plain(key.into()),
        };
        (masked != key).then_some(masked)
    }
}

/// A function may well return a secret under `result`.
fn is_own(key: &str, value: &Value) -> bool {
    is_in(OWN, key) && !(key == "result" && value.as_str().is_some())
}

pub fn is_label(id: &str) -> bool {
    id.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
}

/// `no_log` has masked the report's values, but its changes may be listed under the name.
fn hide_name(report: &mut Value, name: &str, is_id: bool) {
    let Value::Map(report) = report else { return };
    if let Some(id) = report.get_mut("__id__").filter(|_| is_id) {
        *id = MASK.into();
    }
    if let Some(Value::Map(changes)) = report.get_mut("changes") {
        let without = |key: &Value| {
            key.as_str()
                .filter(|key| !name.is_empty() && key.contains(name) && !is_in(FIELDS, key) && !is_in(OWN, key))
                .map(|key| key.replace(name, MASK))
        };
        let new_keys = changes.keys().map(without).collect();
        rekey(changes, new_keys);
    }
}
