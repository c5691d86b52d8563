//! What a state or a template would ask of natron, found without running it.

use crate::base::{Error, Map, Result, Value};
use crate::engine::compile::Chunk;
use crate::engine::extensions::Kind;
use crate::engine::run::Function;
use crate::engine::{Ctx, Parameter, Shape, Url, registry};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    State(String),
    Function(String),
    Argument { function: String, argument: String },
}

impl Gap {
    fn argument(function: &str, argument: impl Into<String>) -> Self {
        Self::Argument { function: function.into(), argument: argument.into() }
    }
}

/// An error means that nothing is lacking, but the state would refuse its arguments.
pub fn of_state(chunk: &Chunk, cx: &Ctx) -> Result<Vec<Gap>> {
    let name = chunk.function();
    let mut gaps: Vec<_> = calls(chunk).iter().flat_map(|(function, given)| of_call(function, given, cx)).collect();
    if cx.may_be_extension(Kind::States, &name) {
        return Ok(gaps);
    }
    let Some(entry) = registry::state(&name) else {
        gaps.push(Gap::State(name));
        return Ok(gaps);
    };
    let function = Function::of(chunk).map_err(Error::invocation)?;
    let (arguments, unknown) = function.sort_arguments(chunk);
    let refused = entry.signature.flattened().into_iter().filter(|parameter| is_refused(parameter, &chunk.low));
    gaps.extend(refused.map(|it| it.name().to_owned()).chain(unknown).map(|it| Gap::argument(&name, it)));
    if let Some(engine) =
        chunk.low.get("template").and_then(Value::as_str).filter(|it| !["", "jinja", "py"].contains(it))
        && function.takes("template")
    {
        gaps.push(Gap::argument(&name, format!("template={engine}")));
    }
    // A slot's type is not known before the run.
    if gaps.is_empty() && !chunk.low.values().any(|value| !slots_in(value).is_empty()) {
        entry.validate(arguments)?;
    }
    Ok(gaps)
}

fn is_refused(parameter: &Parameter, given: &Map) -> bool {
    matches!(parameter.shape, Shape::Unsupported)
        && given.get(parameter.name()).is_some_and(|it| parameter.is_changed_by(it))
}

fn of_call(function: &str, given: &Map, cx: &Ctx) -> Vec<Gap> {
    if cx.may_be_extension(Kind::Modules, function) {
        return Vec::new();
    }
    let Ok(entry) = registry::function(function) else { return vec![Gap::Function(function.into())] };
    let refused = entry.signature.flattened().into_iter().filter(|parameter| is_refused(parameter, given));
    refused.map(|parameter| Gap::argument(function, parameter.name())).collect()
}

/// The functions that its conditions, its slots or `module.run` call, each with the arguments given by name.
fn calls(chunk: &Chunk) -> Vec<(String, Map)> {
    let conditions = ["onlyif", "unless"].into_iter().filter_map(|key| chunk.low.get(key)).flat_map(items);
    let mut calls: Vec<_> =
        conditions.filter_map(|test| Some((test.get("fun")?.to_string(), test.as_map()?.clone()))).collect();
    calls.extend(chunk.low.values().flat_map(slots_in).map(|function| (function.into(), Map::new())));
    if chunk.state == "module" {
        let listed = chunk.low.iter().filter(|(key, _)| key.as_str().is_some_and(|key| key.contains('.')));
        let before = calls.len();
        calls.extend(listed.map(|(key, arguments)| {
            let by_name = items(arguments).iter().filter_map(Value::as_map).flat_map(Map::clone).collect();
            (key.to_string().split(':').next().unwrap_or_default().into(), by_name)
        }));
        if calls.len() == before {
            calls.push((chunk.name().to_string(), chunk.low.clone()));
        }
    }
    calls
}

fn items(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

fn slots_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Str(text) => {
            text.strip_prefix("__slot__:salt:").and_then(|it| Some(it.split_once('(')?.0.trim())).into_iter().collect()
        }
        Value::List(items) => items.iter().flat_map(slots_in).collect(),
        Value::Map(map) => map.values().flat_map(slots_in).collect(),
        _ => Vec::new(),
    }
}

/// The `salt://` files that it may render when it runs.
pub fn templates(chunk: &Chunk, cx: &Ctx) -> Vec<Url> {
    if chunk.low.get("template").and_then(Value::as_str) != Some("jinja") {
        return Vec::new();
    }
    let saltenv = chunk.low.get("saltenv").and_then(Value::as_str).or(chunk.saltenv()).unwrap_or("base");
    let sources = ["source", "sources", "name"].into_iter().filter_map(|key| chunk.low.get(key)).flat_map(items);
    let mut found = Vec::new();
    for source in sources.filter_map(|source| Url::parse(source.as_str()?, saltenv).ok()) {
        let Url::Salt { saltenv, path } = &source else { continue };
        if chunk.fun == "recurse" {
            let (listing, folder) = (cx.files.listing(saltenv).unwrap_or_default(), format!("{path}/"));
            let below = listing.files.iter().filter(|file| file.starts_with(&folder));
            found.extend(below.filter_map(|file| Url::salt(saltenv, file).ok()));
        } else {
            found.push(source);
        }
    }
    found
}

fn quoted(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|mark| ['"', '\''].contains(mark))?;
    Some(text[1..].split_once(mark)?.0)
}

/// Each `salt['a.b']` and `salt.a.b(` in a template, with its line.
pub fn functions_named(template: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    template.lines().zip(1..).flat_map(move |(line, number)| {
        line.match_indices("salt").filter_map(move |(start, word)| {
            let rest = Some(&line[start + word.len()..]).filter(|_| !line[..start].ends_with(is_in_name))?;
            let name = match rest.strip_prefix('[') {
                Some(key) => {
                    let key = key.trim_start();
                    quoted(key).filter(|name| key[name.len() + 2..].trim_start().starts_with(']'))?
                }
                None => rest.strip_prefix('.')?.split_once('(')?.0,
            };
            let (module, function) = name.split_once('.').filter(|_| name.chars().all(is_in_name))?;
            (!module.is_empty() && !function.is_empty() && !function.contains('.')).then_some((number, name))
        })
    })
}

/// The files that a template imports or includes by a fixed path.
pub fn files_named(template: &str) -> impl Iterator<Item = &str> {
    template.split("{%").skip(1).filter_map(|tag| {
        let (word, rest) = tag.trim_start_matches(['-', '+']).trim_start().split_once(char::is_whitespace)?;
        ["from", "import", "include", "extends", "import_yaml", "import_json", "import_text"]
            .contains(&word)
            .then(|| quoted(rest.trim_start()))?
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    #[test]
    fn finds_calls_in_both_spellings() {
        let template = "{{ salt['a.b'](salt[ \"c.d\" ]()) }}\n{{ salt.e.f(1) }} salt.conf salt://x.y(z)\n\
                        {{ salt['a.' ~ name]() }} {{ map.salt.g.h() }} {{ basalt.i.j() }} {{ salt.get('k.l') }}";
        assert_eq!(functions_named(template).collect::<Vec<_>>(), [(1, "a.b"), (1, "c.d"), (2, "e.f")]);
    }

    #[test]
    fn finds_imports() {
        let template = "{%- from 'a/map.jinja' import x %}{% include \"b\" %}{% import name as y %}{% set z = 'c' %}";
        assert_eq!(files_named(template).collect::<Vec<_>>(), ["a/map.jinja", "b"]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn finds_only_what_is_there(before in any_text(), mark in "salt(\\[['\"]?|\\.)|\\{% from '?", after in any_text()) {
            let template = format!("{before}{mark}{after}");
            let names = functions_named(&template).map(|(_, name)| name).chain(files_named(&template));
            for name in names {
                prop_assert!(template.contains(name));
            }
        }
    }
}
