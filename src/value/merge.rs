//! Combining maps.

use super::{Map, Value};

/// Salt's `dictupdate.update`: maps merge at every depth, and anything else in `update` replaces what was there.
pub fn recursive(base: &mut Map, update: Map) {
    for (key, value) in update {
        match (base.entry(key).or_default(), value) {
            (Value::Map(inner), Value::Map(update)) => recursive(inner, update),
            (place, value) => *place = value,
        }
    }
}
