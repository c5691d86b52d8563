use proptest::prelude::*;

use super::*;
use crate::base::pattern::{Regex, glob_matches};
use crate::base::testing::{answers_as_salt, any_text, any_value, seeded};
use crate::base::yaml::dump::{self, Flow};
use crate::base::{ErrorKind, json, yaml};

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn yaml_loads_as_salt() {
    answers_as_salt("yaml-load", |question| yaml::load(text_of(&question[0]), "test").ok());
}

#[test]
fn yaml_dumps_as_salt() {
    answers_as_salt("yaml-dump", |question| {
        let [value, flow, indent, sort_keys, ascii] = question else { panic!("{question:?}") };
        let flow = flow.as_bool().map_or(Flow::Innermost, |always| if always { Flow::Always } else { Flow::Never });
        let style = dump::Style {
            flow,
            indent: indent.as_int()?,
            sort_keys: sort_keys.is_truthy(),
            escape: ascii.is_truthy().then_some(|_| true),
        };
        dump::to_string(value, &style).ok().map(Value::Str)
    });
}

#[test]
fn json_loads_as_salt() {
    answers_as_salt("json-load", |question| json::parse(text_of(&question[0])).ok());
}

#[test]
fn values_print_as_salt() {
    answers_as_salt("repr", |question| Some(question[0].repr().into()));
}

#[test]
fn globs_match_as_salt() {
    answers_as_salt("glob", |question| Some(glob_matches(text_of(&question[0]), text_of(&question[1])).into()));
}

#[test]
fn regular_expressions_match_as_salt() {
    answers_as_salt("regex", |question| {
        Some(Regex::new(text_of(&question[0])).ok()?.matches_start(text_of(&question[1])).ok()?.into())
    });
}

#[test]
fn paths_lead_as_salt() {
    answers_as_salt("path", |question| Some(question[0].traverse(text_of(&question[1]), ":").cloned().into()));
}

#[test]
fn maps_merge_as_salt() {
    answers_as_salt("merge", |question| {
        let mut base = question[0].as_map()?.clone();
        merge::recursive(&mut base, question[1].as_map()?.clone());
        Some(base.into())
    });
}

fn yaml_error(text: &str) -> String {
    yaml::load(text, "f").unwrap_err().to_string()
}

#[test]
fn yaml_errors_name_the_line_and_the_cure_but_no_value() {
    for (text, place, cure) in [
        ("a: 1\nb:\n\tc: hunter2", "f:3: a tab", "replace the tab"),
        ("é: éé\nb:\n\tc: hunter2", "f:3: a tab", "replace the tab"),
        ("a: 1\nb: 'hunter2\n\n", "f:2: ", "close the quote"),
        ("a: 1\nb: !hunter2", "f:2: an unknown tag", "starts with '!'"),
        ("a: 1\nb: *hunter2", "f:2: an alias", "starts with '*'"),
        ("a: 1\n\na: hunter2", "f:3: found conflicting ID 'a', also on line 1", "once"),
        ("a: 1\nb:hunter2\nc: 3", "f:2: ", "space after the colon"),
        ("a: 1\nb: hunter2\u{1}", "f:2: ", "invisible character"),
        ("a: 1\n---\nb: hunter2", "f:2: a second document", "remove"),
        ("a: !!set {hunter2}", "f:1: the tag !!set is not supported", "use a list"),
    ] {
        let error = yaml_error(text);
        assert!(error.starts_with(place) && error.contains(cure) && !error.contains("hunter2"), "{text:?}: {error}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(yaml::load(&nested(128), "f").unwrap(), json::parse(&nested(128)).unwrap());
    for depth in [129, 1_000_000] {
        assert!(yaml_error(&nested(depth)).contains("limit of 128 levels"));
        assert!(yaml_error(&"- ".repeat(depth)).contains("limit of 128 levels"));
        assert!(json::parse(&nested(depth)).unwrap_err().message.contains("limit of 128 levels"));
    }
    assert!(yaml_error(&format!("- &a {}\n- [[*a]]", nested(126))).contains("limit of 128 levels"));
}

#[test]
fn alias_expansion_is_limited() {
    let chain = |first: &str, next: fn(&str) -> String| {
        let level = |level: usize| format!("- &a{level} {}\n", next(&format!("*a{}, ", level - 1).repeat(9)));
        format!("- &a0 {first}\n{}", (1..30).map(level).collect::<String>())
    };
    assert!(yaml_error(&chain("x", |aliases| format!("[{aliases}]"))).contains("aliases expand past the limit"));
    assert!(
        yaml_error(&chain("{}", |aliases| format!("{{<<: [{aliases}]}}"))).contains("aliases expand past the limit")
    );
    let long_text = format!("- &a {}\n{}", "x".repeat(1 << 20), "- *a\n".repeat(1000));
    assert!(yaml_error(&long_text).contains("aliases expand past the limit"));
    assert!(yaml_error("&a [*a]").contains("inside its own anchor"));
}

#[test]
fn json_errors_name_the_place_and_odd_input_is_kept() {
    let error = json::parse("{\n  \"é\": 1 2}").unwrap_err();
    assert_eq!(error.message, "invalid JSON at line 2, column 10: expected ',' or '}'");
    assert_eq!(json::parse("\u{feff}\"\\ud800\\u0041\\udc00\"\r\n").unwrap(), "\u{fffd}A\u{fffd}".into());
    assert_eq!(json::parse(&"9".repeat(50)).unwrap(), "9".repeat(50).into());
    assert_eq!(json::parse_start("[1] and more"), Some(vec![1].into()));
}

#[test]
fn patterns_end_on_any_input() {
    let text = "a".repeat(300);
    assert!(!glob_matches(&("*a".repeat(40) + "b"), &text));
    assert_eq!(Regex::new("(a+)+b").unwrap().matches_start(&text), Ok(false));
    assert!(Regex::new(r"(a+)+\1b").unwrap().matches_start(&text).unwrap_err().message.contains("steps"));
    assert!(Regex::new(&"(".repeat(100_000)).is_err());
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn json_round_trips(value in any_value(), indent in prop::option::of(0..4_usize), ascii: bool) {
        let style = json::Style { indent, escape: ascii.then_some(|_| true), ..Default::default() };
        prop_assert_eq!(json::parse(&json::to_string(&value, &style)).unwrap().repr(), value.repr());
    }

    #[test]
    fn yaml_round_trips(value in any_value(), bytes: Vec<u8>, flow in 0..3_usize, ascii: bool) {
        let value = Value::List(vec![value, Value::Bytes(bytes)]);
        let style = dump::Style { flow: [Flow::Never, Flow::Always, Flow::Innermost][flow], escape: ascii.then_some(|_| true), ..Default::default() };
        prop_assert_eq!(yaml::load(&dump::to_string(&value, &style).unwrap(), "f").unwrap().repr(), value.repr());
    }

    #[test]
    fn floats_round_trip(number in prop::num::f64::ANY) {
        prop_assert_eq!(Value::Float(python::float(number).parse().unwrap()), Value::Float(number));
    }

    #[test]
    fn damaged_documents_load_or_name_a_line(value in any_value(), at: prop::sample::Index, typo in any_text()) {
        let mut text = json::to_string(&value, &json::Style { indent: Some(1), ..Default::default() });
        text.insert_str(text.floor_char_boundary(at.index(text.len())), &typo);
        for text in [text, typo] {
            prop_assert!(yaml::load(&text, "f").err().is_none_or(|error| error.message.starts_with("f:")));
            prop_assert!(json::parse(&text).err().is_none_or(|error| error.message.contains("at line")));
        }
    }

    #[test]
    fn escaped_text_matches_itself(text in any_text(), other in any_text()) {
        let glob: String = text.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.into() }).collect();
        prop_assert!(glob_matches(&glob, &text));
        prop_assert_eq!(glob_matches(&glob, &other), text == other);
        let regex: String = text.chars().map(|c| if c.is_alphanumeric() { c.into() } else { format!("\\{c}") }).collect();
        prop_assert_eq!(Regex::new(&regex).unwrap().matches_start(&other), Ok(other.starts_with(&text)));
        prop_assert!(Regex::new(&text).err().is_none_or(|error| error.kind == ErrorKind::Usage));
    }
}
