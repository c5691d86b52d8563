//! Reads an extension as text. It may find more than the file defines, which only costs a start of Python.

use indexmap::IndexSet;

use super::index::{Extension, Kind};

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_name(c)).filter(|word| !word.is_empty())
}

/// What stands between two quotes of one line, and has no space. It takes no notice of which quote opens.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    let between = text.lines().flat_map(|line| {
        let parts: Vec<_> = line.split(['"', '\'']).collect();
        parts.get(1..parts.len() - 1).unwrap_or_default().to_vec()
    });
    between.filter(|part| part.starts_with(is_in_name) && !part.contains(char::is_whitespace))
}

/// The start of each value that a function of the file may return.
fn returned_by<'t>(text: &'t str, function: &'t str) -> impl Iterator<Item = &'t str> {
    let is_head = move |line: &&str| line.starts_with("def ") && words(line).nth(1) == Some(function);
    let is_inside = move |line: &&str| is_head(line) || line.is_empty() || line.starts_with([' ', '\t', '#', ')']);
    let body = text.lines().skip_while(move |line| !is_head(line)).take_while(is_inside);
    let values = body.flat_map(|line| ["return ", "return(", " else "].map(|word| Some(line.split_once(word)?.1)));
    values.flatten().map(|value| value.trim_start_matches(['(', ' ']))
}

/// The values of `__virtualname__` and `__virtual_aliases__`, and what `__virtual__` returns.
fn virtual_names(text: &str) -> Vec<&str> {
    let helpers = returned_by(text, "__virtual__").filter_map(|value| words(value).next());
    let returned = helpers.chain(["__virtual__"]).flat_map(|function| returned_by(text, function));
    let (mut names, mut variables) = (Vec::new(), vec!["__virtualname__", "__virtual_aliases__"]);
    for value in returned {
        if value.starts_with(['"', '\'']) {
            names.extend(quoted(value).next())
        } else {
            variables.extend(words(value).next())
        }
    }
    for (variable, value) in text.lines().filter_map(|line| line.split_once('=')) {
        if variable.split(':').next().is_some_and(|name| variables.contains(&name.trim())) {
            names.extend(quoted(value).chain(
                words(value).filter(|it| it.chars().all(|c| !c.is_lowercase())).flat_map(|constant| {
                    text.lines().filter(move |line| words(line).next() == Some(constant)).flat_map(quoted)
                }),
            ));
        }
    }
    names.retain(|name| name.chars().all(|c| is_in_name(c) || c == '-'));
    names
}

/// `None` if the file makes its names as it runs.
fn functions(text: &str) -> Option<Vec<&str>> {
    if ["import *", "globals()[", "globals().update", "setattr("].iter().any(|it| text.contains(it)) {
        return None;
    }
    let mut names = Vec::new();
    for line in text.lines() {
        let code = line.trim_start();
        names.extend(code.strip_prefix("def ").and_then(|rest| words(rest).next()));
        let is_import = code.starts_with("from ") && !code.starts_with("from salt");
        let assigned = line.split_once(" = ").filter(|(_, value)| line == code || value.contains("_function("));
        names.extend(words(if is_import { code } else { assigned.map_or("", |it| it.0) }));
    }
    let aliases = text.split_once("__func_alias__").and_then(|(_, rest)| rest.split('}').next());
    names.extend(aliases.into_iter().flat_map(quoted));
    Some(names)
}

/// The `a` of `dict(a=1)`.
fn keywords(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('=').filter_map(|part| part.strip_suffix('=')?.rsplit(|c| !is_in_name(c)).next())
}

/// Only a plain map with quoted keys, or one that is filled by quoted keys, is taken to hide nothing.
fn may_compute_key(line: &str) -> bool {
    let ends_quoted = |text: &str| text.trim_end().ends_with(['"', '\'']) && !text.contains(['+', '%']);
    let code = line.split('#').next().unwrap_or_default().trim();
    let returned = code.split_once("return ").map_or("", |it| it.1);
    let keys = code.split_once('{').into_iter().flat_map(|it| it.1.split(',')).filter_map(|it| it.split_once(':'));
    let is_entry = code.ends_with(',') && !code.starts_with(['"', '\'']) && code.contains(": ") && !code.contains('{');
    ["load", "update(", "setdefault(", "**", "dict(", "f\"", "f'", "import *"].iter().any(|it| code.contains(it))
        || (returned.contains(['(', '[', '.']) && !returned.starts_with('{'))
        || code.split_once("] =").is_some_and(|(key, _)| !ends_quoted(key))
        || keys.into_iter().any(|(key, _)| !ends_quoted(key))
        || is_entry
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    names.into_iter().collect::<IndexSet<_>>().into_iter().map(Into::into).collect()
}

impl Extension {
    pub fn scan(kind: Kind, path: &str, origin: String, saltenv: &str, text: &str) -> Self {
        let stem = path.trim_end_matches(".py").trim_end_matches("/__init__");
        let is_module = !stem.contains(['/', '.']) && !stem.starts_with('_');
        let names = if kind == Kind::Grains {
            Some(quoted(text).filter(|word| word.chars().all(is_in_name)).chain(keywords(text)).collect())
        } else {
            functions(text)
        };
        Self {
            kind,
            path: path.into(),
            origin,
            saltenv: saltenv.into(),
            modules: distinct([stem].into_iter().chain(virtual_names(text)).filter(|_| is_module)),
            names: names.map(distinct),
            computes_names: kind == Kind::Grains && text.lines().any(may_compute_key),
            reads_run: text.contains("__running__") || text.contains("__lowstate__"),
            references: distinct(quoted(text).filter(|word| word.contains(['.', ':']))),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    fn scan(text: &str) -> Extension {
        Extension::scan(Kind::Modules, "mine.py", String::new(), "base", text)
    }

    #[test]
    fn finds_each_way_to_take_a_name() {
        for text in [
            "__virtualname__ = 'pkg'",
            "__virtualname__: str = \"pkg\"\r\n",
            "__virtual_aliases__ = ('pkg',)",
            "def __virtual__():\n\n    if x:\n        return 'pkg'\n    return (False, 'no')",
            "NAME = 'pkg'\ndef __virtual__():\n    return NAME if which('git') else False",
            "NAME = 'pkg'\n__virtualname__ = NAME",
            "def __virtual__(): return('pkg')",
            "def _name():\n    return 'pkg'\ndef __virtual__():\n    return _name()",
        ] {
            assert_eq!(scan(text).modules, ["mine", "pkg"], "{text}");
        }
        assert_eq!(
            scan("def __virtual__():\n    return 'a.b' in __salt__\ndef f():\n    return 'x'").modules,
            ["mine"]
        );
    }

    #[test]
    fn finds_functions_but_not_local_variables() {
        let file = scan("__func_alias__ = {\n 'list_': 'list'}\nstop = start\ndef start():\n    run = 1\n");
        assert_eq!(["list", "stop", "start", "run"].map(|name| file.may_define(name)), [true, true, true, false]);
        assert!(scan("from other import *").may_define("run"));
    }

    #[test]
    fn tells_spelled_grains_from_computed_ones() {
        for line in ["return {'a': f(1), \"b\": 2}", "grains['a'] = 1", "return grains", "def a():"] {
            assert!(!may_compute_key(line), "{line}");
        }
        for line in ["return json.load(f)", "g[key] = 1", "return {k: v for k, v in x}", "return _facts()", "NAME: 1,"]
        {
            assert!(may_compute_key(line), "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn noise_hides_no_definition(before in any_text(), after in any_text()) {
            let file = scan(&format!("{before}\n__virtualname__ = 'pkg'\ndef install():\n{after}"));
            prop_assert!(file.modules.contains(&"pkg".into()) && file.may_define("install"));
        }
    }
}
