//! Paths such as `ip_interfaces:eth0:0`.

use super::value::python;
use crate::base::{Map, Value, yaml};

impl Value {
    /// Salt's `traverse_dict_and_list`. A step into a list tries the maps in it first, then counts items.
    pub fn traverse(&self, path: &str, delimiter: &str) -> Option<&Value> {
        if delimiter.is_empty() {
            return self.step(path);
        }
        path.split(delimiter).try_fold(self, Value::step)
    }

    fn step(&self, step: &str) -> Option<&Value> {
        match self {
            Self::Map(map) => map.get(step).or_else(|| typed_key(map, &yaml::load_word(step))),
            Self::List(items) => {
                let Ok(index) = step.trim().parse::<i64>() else { return items.iter().find_map(|item| item.get(step)) };
                items.iter().find_map(|item| typed_key(item.as_map()?, &index.into())).or_else(|| {
                    let from_start = if index < 0 { index + items.len() as i64 } else { index };
                    items.get(usize::try_from(from_start).ok()?)
                })
            }
            _ => None,
        }
    }
}

fn typed_key<'a>(map: &'a Map, key: &Value) -> Option<&'a Value> {
    if key.as_str().is_some() {
        return map.get(key);
    }
    let wanted = python::key_identity(key);
    map.iter().find(|(key, _)| key.as_str().is_none() && python::key_identity(key) == wanted).map(|(_, value)| value)
}
