use proptest::prelude::*;

use super::*;
use crate::base::testing::{answers_as_salt, any_text, any_value, seeded};
use crate::base::yaml;

fn apply(name: &str, value: impl Into<Value>, arguments: &[Value]) -> Result<Value> {
    find(name).unwrap()(&value.into(), arguments, &Map::new())
}

fn names() -> Vec<&'static str> {
    TABLES.iter().flat_map(|table| *table).flat_map(|(names, _)| *names).copied().collect()
}

#[test]
fn filters_as_salt() {
    answers_as_salt("filter", |question| {
        let [Value::Str(name), value, Value::List(arguments), Value::Map(keywords)] = question else { panic!() };
        let filter = name.strip_prefix("is ").map_or_else(|| find(name), find_test).unwrap();
        filter(value, arguments, keywords).ok()
    });
}

#[test]
fn the_manual_lists_every_filter() {
    let manual = include_str!("../../../docs/filters.md");
    let unlisted: Vec<_> = names().into_iter().filter(|name| !manual.contains(&format!("`{name}"))).collect();
    assert_eq!(unlisted, [""; 0]);
}

#[test]
fn random_values_have_their_form_and_differ() {
    for (name, value, length) in [("random_str", 33.into(), 33), ("random_hash", u64::MAX.into(), 32)] {
        let [first, second] = [(); 2].map(|()| apply(name, Value::clone(&value), &[]).unwrap().to_string());
        assert!(first.len() == length && first != second, "{first} {second}");
    }
    let mac = apply("gen_mac", "00:50:56", &[]).unwrap();
    assert!(matches!(apply("mac_str_to_bytes", mac, &[]), Ok(Value::Bytes(mac)) if mac[..3] == [0, 0x50, 0x56]));
}

#[test]
fn relative_dates_count_from_now() {
    let year = |date: &str| apply("strftime", date, &["%Y".into()]).unwrap().to_string().parse::<i32>().unwrap();
    assert_eq!([year("+2 years"), year("next year"), year("3 years ago")].map(|then| then - year("now")), [2, 1, -3]);
    assert_eq!(apply("strftime", "1040814000", &["%s".into()]).unwrap(), "1040814000".into());
    assert!(apply("strftime", "x y z", &[]).unwrap_err().message.contains("cannot read 'x y z' as a date"));
}

#[test]
fn huge_results_are_refused() {
    for (name, value) in [("network_hosts", "2001:db8::/64".into()), ("random_str", Value::from(u64::MAX))] {
        assert!(apply(name, value, &[]).unwrap_err().message.contains("limit"));
    }
    assert!(apply("json_query", 1, &["(".repeat(9999).into()]).unwrap_err().message.contains("nested"));
}

#[test]
fn a_listing_does_not_follow_a_link_in_circles() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("again")).unwrap();
    let top = folder.path().display().to_string();
    assert_eq!(apply("list_files", &top, &[]).unwrap(), vec![top.clone(), format!("{top}/again")].into());
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_value_makes_a_filter_panic(value in any_value(), arguments in prop::collection::vec(any_value(), 0..3)) {
        let looks_around = |name: &str| machine::FILTERS.iter().any(|(names, _)| names.contains(&name));
        for name in names().into_iter().filter(|name| !looks_around(name)) {
            prop_assert!(apply(name, value.clone(), &arguments).err().is_none_or(|error| !error.message.is_empty()));
        }
    }

    #[test]
    fn a_query_finds_the_same_in_parentheses(value in any_value(), query in r#"[ab.*@|&!<=\[\]?:01(){},'"`é -]{1,8}"#) {
        if let Ok(found) = apply("json_query", value.clone(), &[query.as_str().into()]) {
            prop_assert_eq!(apply("json_query", value, &[format!("({query})").into()]), Ok(found));
        }
    }

    #[test]
    fn encoded_text_comes_back(text in any_text()) {
        let quoted = apply("yaml_dquote", &text, &[]).unwrap().to_string();
        prop_assert_eq!(yaml::load(&quoted, "test").unwrap(), Value::from(&text));
        prop_assert_eq!(apply("base64_decode", apply("base64_encode", &text, &[]).unwrap(), &[]).unwrap(), Value::from(&text));
        let whole = format!(r"\A{}\Z", apply("regex_escape", &text, &[]).unwrap());
        prop_assert_eq!(apply("regex_match", &text, &[whole.into()]).unwrap(), Value::from(vec![&text]));
        prop_assert_eq!(shlex::split(&apply("quote", &text, &[]).unwrap().to_string()), Some(vec![text]));
    }
}
