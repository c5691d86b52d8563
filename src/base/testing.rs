//! For unit tests: real Salt's recorded answers, and seeded random values.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value as Json;

use super::Value;

/// Puts each question in `tests/recorded/KIND.jsonl` to `ask`, which gives `None` for a refusal.
#[track_caller]
pub fn answers_as_salt(kind: &str, ask: impl Fn(&[Value]) -> Option<Value>) {
    let kept = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/recorded");
    let path = std::env::var_os("NATRON_RECORDED").map_or_else(kept, PathBuf::from).join(format!("{kind}.jsonl"));
    let recording = std::fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
    // As text, so that the order of keys and the sign of zero count.
    let show = |answer: Option<Value>| answer.map_or("a refusal".to_owned(), |answer| answer.repr());
    let mut differences = Vec::new();
    for line in recording.lines() {
        let parts: Vec<Json> = serde_json::from_str(line).unwrap();
        let (answer, question) = parts.split_last().unwrap();
        let question: Vec<Value> = question.iter().map(|part| decode(part).unwrap()).collect();
        let (salt, ours) = (show(decode(answer)), show(ask(&question)));
        if salt != ours {
            differences.push(format!("{}\n  Salt: {salt}\n  ours: {ours}", Value::List(question)));
        }
    }
    differences.sort_by_key(String::len);
    let (count, shortest) = (differences.len(), differences[..differences.len().min(40)].join("\n"));
    assert!(count == 0 && !recording.is_empty(), "{count} answers in {kind} differ; the shortest:\n{shortest}");
}

fn decode(json: &Json) -> Option<Value> {
    let Json::Object(tagged) = json else {
        return match json {
            Json::Array(items) => items.iter().map(decode).collect(),
            Json::Bool(flag) => Some((*flag).into()),
            _ => Some(json.as_str().into()),
        };
    };
    let (tag, content) = tagged.iter().next()?;
    let pair = |pair: &Json| Some((decode(&pair[0])?, decode(&pair[1])?));
    Some(match (tag.as_str(), content.as_str()) {
        // Integers beyond 128 bits stay text here.
        ("int", Some(digits)) => digits.parse().map_or_else(|_| digits.into(), Value::Int),
        ("float", Some(digits)) => Value::Float(digits.parse().unwrap()),
        ("bytes", Some(digits)) => Value::Bytes(hex::decode(digits).unwrap()),
        _ => Value::Map(content.as_array()?.iter().map(pair).collect::<Option<_>>()?),
    })
}

/// For `#![proptest_config(seeded(256))]`: the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Rich in control characters and in what YAML and JSON give a meaning.
pub fn any_text() -> impl Strategy<Value = String> + Clone {
    const AWKWARD: &str =
        "ab 019.:_-+ex~#,[]{}&*!|>?'\"\\\n\r\t\0\x07\x1b\x7f\u{85}\u{9b}\u{a0}\u{2028}\u{202e}\u{feff}";
    let character = prop_oneof![5 => prop::sample::select(Vec::from_iter(AWKWARD.chars())), 1 => any::<char>()];
    prop::collection::vec(character, 0..12).prop_map(String::from_iter)
}

/// Anything that JSON can carry: no bytes, and text for keys.
pub fn any_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i128>().prop_map(Value::Int),
        1 => prop::num::f64::ANY.prop_map(Value::Float),
        4 => any_text().prop_map(Value::Str),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        let pairs = prop::collection::vec((any_text().prop_map(Value::Str), inner.clone()), 0..4);
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::List),
            pairs.prop_map(|pairs| Value::Map(pairs.into_iter().collect())),
        ]
    })
}

/// Anything that MessagePack can carry, with integers of every width.
pub fn any_binary_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        (any::<i128>(), 0..128).prop_map(|(number, shift)| Value::Int(number >> shift)),
        any::<f64>().prop_map(Value::Float),
        any::<String>().prop_map(Value::Str),
        any::<Vec<u8>>().prop_map(Value::Bytes),
    ];
    scalar.clone().prop_recursive(3, 40, 20, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..20).prop_map(Value::List),
            prop::collection::vec((scalar.clone(), inner), 0..20)
                .prop_map(|pairs| Value::Map(pairs.into_iter().collect())),
        ]
    })
}
