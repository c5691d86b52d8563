//! INI text as Python's `configparser` reads and writes it.

use std::fmt::Write;

use crate::base::{Error, Map, Result, Value};

const DEFAULT: &str = "DEFAULT";
/// Python's limit on references within references.
const MAX_DEPTH: usize = 10;

fn as_options(given: &Map) -> Map {
    given.iter().map(|(key, value)| (key.to_string().to_lowercase().into(), value.to_string().into())).collect()
}

/// `None` unless `data` is a map of maps.
pub fn document(data: &Value, defaults: &Map) -> Option<String> {
    let mut sections = vec![(DEFAULT.to_owned(), as_options(defaults))];
    for (name, options) in data.as_map()? {
        let options = as_options(options.as_map()?);
        match name.as_str() {
            Some(DEFAULT) => sections[0].1.extend(options),
            _ => sections.push((name.to_string(), options)),
        }
    }
    let mut text = String::new();
    for (name, options) in sections.iter().filter(|(name, options)| name != DEFAULT || !options.is_empty()) {
        let _ = writeln!(text, "[{name}]");
        for (key, value) in options {
            let _ = writeln!(text, "{key} = {}", value.to_string().replace('\n', "\n\t"));
        }
        text.push('\n');
    }
    Some(text)
}

/// Each section with the defaults that it inherits, and its `%(name)s` filled in.
pub fn parse(text: &str, defaults: &Map) -> Result<Value> {
    let mut sections = sections(text)?;
    let mut inherited = as_options(defaults);
    inherited.extend(sections.extract_if(.., |(name, _)| name == DEFAULT).flat_map(|(_, options)| options));
    let mut all = Map::new();
    for (name, own) in sections {
        let options: Map = inherited.clone().into_iter().chain(own).collect();
        let filled = |(key, value): (&Value, &Value)| Ok((key.clone(), fill(&value.to_string(), &options, 0)?.into()));
        all.insert(name.into(), options.iter().map(filled).collect::<Result<Map>>()?.into());
    }
    Ok(all.into())
}

fn sections(text: &str) -> Result<Vec<(String, Map)>> {
    // The indent of the last option, and the empty lines since.
    let (mut all, mut last_indent, mut gap) = (Vec::<(String, Map)>::new(), None, 0);
    for (number, line) in text.lines().enumerate() {
        let fault = |what: &str| Err(Error::execution(format!("line {} {what}", number + 1)));
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            gap += usize::from(content.is_empty());
            continue;
        }
        let gap = std::mem::take(&mut gap);
        if last_indent.is_some_and(|last| indent > last) {
            if let Some((_, Value::Str(value))) = all.last_mut().and_then(|(_, options)| options.last_mut()) {
                *value = format!("{value}{}{content}", "\n".repeat(gap + 1));
            }
        } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            if name != DEFAULT && all.iter().any(|(other, _)| other == name) {
                return fault("repeats a section");
            }
            all.push((name.into(), Map::new()));
            last_indent = None;
        } else {
            let Some(((_, options), (key, value))) = all.last_mut().zip(content.split_once(['=', ':'])) else {
                return fault("is not an option of a section");
            };
            if options.insert(key.trim().to_lowercase().into(), value.trim().into()).is_some() {
                return fault("repeats an option");
            }
            last_indent = Some(indent);
        }
    }
    Ok(all)
}

/// `%%` stays as it is, since the text is to be written again.
fn fill(value: &str, options: &Map, depth: usize) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('%') {
        filled += before;
        if let Some((name, after)) = after.strip_prefix('(').and_then(|inner| inner.split_once(")s")) {
            let found = options.get(name.to_lowercase().as_str()).filter(|_| depth < MAX_DEPTH);
            let found = found.ok_or_else(|| Error::execution(format!("%({name})s leads to no value")))?;
            filled += &fill(&found.to_string(), options, depth + 1)?;
            rest = after;
        } else {
            rest = after.strip_prefix('%').unwrap_or(after);
            filled += if rest.len() < after.len() { "%%" } else { "%" };
        }
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::map;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn reads_defaults_references_and_continued_lines() {
        let text = "[DEFAULT]\nRoot = /srv\n\n[a]\n# note\nlog: %(root)s/%(x)s 5%%\nlist = 1\n\t2\n\n\t3\n\n[b]\n";
        let data = parse(text, &map! { "x" => 7 }).unwrap();
        let a = "{'x': '7', 'root': '/srv', 'log': '/srv/7 5%%', 'list': '1\\n2\\n\\n3'}";
        assert_eq!(data.repr(), format!("{{'a': {a}, 'b': {{'x': '7', 'root': '/srv'}}}}"));
        assert_eq!(parse(&document(&data, &Map::new()).unwrap(), &Map::new()).unwrap(), data);
        for faulty in ["a = 1", "[a]\nb", "[a]\n[a]", "[a]\nb=1\nB=2", "[a]\nb=%(b)s", "[a]\nb=%(c)s"] {
            assert!(parse(faulty, &Map::new()).is_err(), "{faulty}");
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn what_was_read_can_be_written(text in any_text()) {
            if let Ok(data) = parse(&format!("[a]\nb = {text}"), &Map::new()) {
                prop_assert!(document(&data, &Map::new()).is_some_and(|text| text.starts_with("[a]\n")));
            }
        }
    }
}
