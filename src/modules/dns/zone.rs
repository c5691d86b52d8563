//! A zone file, in the shape that Salt gives it.

use crate::base::{Error, Map, Result, Value, map};

/// The words of each entry, and whether it leaves out its owner. Brackets continue an entry over several lines.
fn entries(text: &str) -> Vec<(bool, Vec<String>)> {
    let (mut all, mut depth): (Vec<(bool, Vec<String>)>, usize) = (Vec::new(), 0);
    for line in text.lines() {
        let (continues, mut is_quoted, mut words) = (depth > 0, false, vec![String::new()]);
        for c in line.chars() {
            let is_escaped = words.last().is_some_and(|word| word.ends_with('\\'));
            is_quoted ^= c == '"' && !is_escaped;
            match c {
                ';' if !is_quoted && !is_escaped => break,
                '(' | ')' | ' ' | '\t' if !is_quoted && !is_escaped => {
                    depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
                    words.push(String::new());
                }
                _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
            }
        }
        words.retain(|word| !word.is_empty());
        match all.last_mut() {
            Some((_, earlier)) if continues => earlier.extend(words),
            _ => all.push((line.starts_with([' ', '\t']), words)),
        }
    }
    all
}

/// Of a time such as `1h30m`.
fn seconds(text: &str) -> Option<u64> {
    let part = |part: &str| {
        let number = part.trim_end_matches(char::is_alphabetic);
        let units = [("", 1), ("s", 1), ("m", 60), ("h", 3600), ("d", 86400), ("w", 604_800)];
        let (_, unit) = units.iter().find(|(name, _)| part[number.len()..].eq_ignore_ascii_case(name))?;
        Some(u64::from(number.parse::<u32>().ok()?) * unit)
    };
    text.split_inclusive(char::is_alphabetic).map(part).try_fold(0, |sum: u64, part| sum.checked_add(part?))
}

fn add(zone: &mut Map, kind: &str, owner: Option<&str>, record: Value) {
    let empty = if owner.is_some() { Value::Map(Map::new()) } else { Value::List(Vec::new()) };
    match zone.entry(kind.into()).or_insert(empty) {
        Value::Map(records) => drop(records.insert(owner.into(), record)),
        Value::List(records) => records.push(record),
        _ => {}
    }
}

pub fn parse(text: &str) -> Result<Map> {
    let (mut zone, mut origin, mut owner) = (Map::new(), String::new(), String::new());
    for (has_no_owner, words) in entries(text) {
        let absolute = |name: &str| if name == "@" && !origin.is_empty() { origin.clone() } else { name.into() };
        let words: Vec<_> = words.iter().map(|word| absolute(word)).collect();
        let mut rest = match &words[..] {
            [] => continue,
            [key, value, ..] if key.starts_with('$') => {
                zone.insert(key[1..].into(), value.into());
                origin = if key == "$ORIGIN" { value.clone() } else { origin };
                continue;
            }
            [first, rest @ ..] if !has_no_owner && first != "IN" => {
                let is_whole = first.ends_with('.') || origin.is_empty() || *first == origin;
                owner = if is_whole { first.clone() } else { format!("{first}.{origin}") };
                rest
            }
            all => all,
        };
        let mut ttl = None;
        while let [word, others @ ..] = rest
            && (word == "IN" || seconds(word).is_some())
        {
            (ttl, rest) = (ttl.or((word != "IN").then_some(word)), others);
        }
        let malformed = || Error::execution(format!("This is no record of a zone: {}", words.join(" ")));
        let (kind, data) = rest.split_first().ok_or_else(malformed)?;
        match (kind.to_uppercase().as_str(), data, ttl) {
            ("SOA", [source, contact, serial, times @ ..], _) if times.len() == 4 => {
                origin.clone_from(&owner);
                zone.extend(map! { "ORIGIN" => &owner, "NETWORK" => "IN", "SOURCE" => source });
                zone.extend(map! { "CONTACT" => contact.replacen('.', "@", 1), "SERIAL" => serial });
                for (key, time) in ["REFRESH", "RETRY", "EXPIRE", "MINTTL"].into_iter().zip(times) {
                    zone.insert(key.into(), seconds(time).ok_or_else(malformed)?.into());
                }
            }
            ("NS", [server], _) => add(&mut zone, "NS", None, server.into()),
            ("MX", [priority, host], _) => {
                add(&mut zone, "MX", None, map! { "priority" => priority, "host" => host }.into())
            }
            ("SOA" | "NS" | "MX", ..) | (_, [], _) => return Err(malformed()),
            (kind @ ("A" | "AAAA"), [target], Some(ttl)) => {
                add(&mut zone, kind, Some(&owner), map! { "TARGET" => target, "TTL" => ttl }.into());
            }
            (kind, ..) => add(&mut zone, kind, Some(&owner), data.join(" ").into()),
        }
    }
    Ok(zone)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn quoted_text_is_kept_whole(text in "[a-z ;()é]{0,12}", hours in 0..999_u64) {
            let zone = parse(&format!("a. IN SOA b. c. ( 1 ; x\n {hours}h1m 2\n 3 4 )\nw IN TXT \"{text}\" ; y\n")).unwrap();
            prop_assert_eq!(&zone["REFRESH"], &Value::from(hours * 3600 + 60));
            prop_assert_eq!(&zone["TXT"], &Value::from(map! { "w.a." => format!("\"{text}\"") }));
        }

        #[test]
        fn a_comment_changes_nothing(text in any_text()) {
            let commented = format!("a. IN NS b. ;{}\n", text.replace('\n', " "));
            prop_assert_eq!(parse(&commented).unwrap(), map! { "NS" => vec!["b."] });
        }
    }
}
