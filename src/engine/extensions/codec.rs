//! Values as lines of JSON, as `shim/natron/codec.py` has them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::{Map, Result, Value, json, map};

const BYTES: &str = "\0bytes";
const PAIRS: &str = "\0pairs";

pub fn encode(message: Map) -> String {
    json::to_string(&plain(message.into()), &json::Style::default()) + "\n"
}

pub fn decode(line: &[u8]) -> Result<Value> {
    json::parse(&String::from_utf8_lossy(line)).map(restore)
}

fn plain(value: Value) -> Value {
    let is_plain_key = |key: &Value| key.as_str().is_some_and(|key| !key.starts_with('\0'));
    match value {
        Value::Bytes(bytes) => map! { BYTES => STANDARD.encode(bytes) }.into(),
        Value::List(items) => items.into_iter().map(plain).collect(),
        Value::Map(map) if map.keys().all(is_plain_key) => {
            Value::Map(map.into_iter().map(|(key, item)| (key, plain(item))).collect())
        }
        Value::Map(map) => {
            map! { PAIRS => map.into_iter().map(|(key, item)| vec![plain(key), plain(item)]).collect::<Value>() }.into()
        }
        scalar => scalar,
    }
}

fn restore(value: Value) -> Value {
    let mut map = match value {
        Value::List(items) => return items.into_iter().map(restore).collect(),
        Value::Map(map) => map,
        scalar => return scalar,
    };
    if let Some(bytes) = map.get(BYTES).and_then(Value::as_str).and_then(|text| STANDARD.decode(text).ok()) {
        return Value::Bytes(bytes);
    }
    let pair = |pair| if let Value::List(pair) = restore(pair) { <[_; 2]>::try_from(pair).ok() } else { None };
    Value::Map(match map.swap_remove(PAIRS) {
        Some(Value::List(pairs)) => pairs.into_iter().filter_map(pair).map(<(_, _)>::from).collect(),
        _ => map.into_iter().map(|(key, item)| (key, restore(item))).collect(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_binary_value, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_value_is_one_line_and_comes_back(value in any_binary_value(), key in any_binary_value()) {
            let message = map! {
                "value" => value, "keyed" => map! { key => 1 }, "lookalike" => map! { BYTES => "YQ==" },
            };
            let line = encode(message.clone());
            prop_assert_eq!(line.find('\n'), Some(line.len() - 1));
            prop_assert_eq!(decode(line.as_bytes()).unwrap(), message.into());
        }
    }
}
