//! Keeps the references of functions and of states, and the coverage table, equal to the declarations.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::base::Value;
use crate::engine::{Effect, FunctionEntry, Parameter, Shape, Signature, StateEntry};

const MARKER: &str = "<!-- The rest is generated. To refresh it, run: UPDATE_DOCS=1 cargo test --lib reference -->\n";

/// What one function, or one shared group, takes.
#[derive(Default)]
struct Listing {
    rows: String,
    shared: Vec<&'static Signature>,
    unsupported: Vec<String>,
    ignored: Vec<String>,
}

impl Listing {
    fn add(&mut self, parameters: &[Parameter]) {
        for parameter in parameters {
            let name = parameter.name();
            let (name, kind) = match parameter.shape {
                Shape::One(kind) => (name.to_owned(), kind),
                Shape::Rest => (format!("*{name}"), ""),
                Shape::Keywords => (format!("**{name}"), ""),
                Shape::Group(group) if group.names.is_empty() && !group.doc.is_empty() => {
                    self.shared.push(group);
                    continue;
                }
                Shape::Group(group) => {
                    self.add(group.parameters);
                    continue;
                }
                Shape::Unsupported | Shape::Ignored => {
                    let is_missing = matches!(parameter.shape, Shape::Unsupported);
                    if is_missing { &mut self.unsupported } else { &mut self.ignored }.push(format!("`{name}`"));
                    continue;
                }
            };
            let default = parameter.default_value().as_ref().map(Value::repr).map(|value| format!("`{value}`"));
            let default = default.unwrap_or(if parameter.is_required() { "required" } else { "" }.into());
            let _ = writeln!(self.rows, "| `{name}` | {kind} | {default} | {} |", parameter.doc.trim());
        }
    }
}

/// Returns the shared groups that it refers to.
fn write_arguments(page: &mut String, signature: &Signature) -> Vec<&'static Signature> {
    let mut listing = Listing::default();
    listing.add(signature.parameters);
    if !listing.rows.is_empty() {
        let _ = write!(page, "\n| Argument | Type | Default | Meaning |\n|---|---|---|---|\n{}", listing.rows);
    }
    for title in listing.shared.iter().map(|group| group.description().to_lowercase()) {
        let _ = writeln!(page, "\nIt also takes the [{title}](#{}).", title.replace(' ', "-"));
    }
    for (label, names) in [("Not supported", listing.unsupported), ("Accepted, without effect", listing.ignored)] {
        if !names.is_empty() {
            let _ = writeln!(page, "\n{label}: {}.", names.join(", "));
        }
    }
    listing.shared
}

/// The engine's own tests declare a module `demo`.
fn is_real(name: &str) -> bool {
    !name.starts_with("demo.")
}

fn functions() -> Vec<&'static Signature> {
    inventory::iter::<FunctionEntry>().map(|entry| &entry.signature).filter(|it| is_real(it.names[0])).collect()
}

fn states() -> Vec<&'static Signature> {
    inventory::iter::<StateEntry>().map(|entry| &entry.signature).filter(|it| is_real(it.names[0])).collect()
}

fn names(all: &[&'static Signature]) -> Vec<&'static str> {
    all.iter().flat_map(|signature| signature.names).copied().collect()
}

/// `reads` is the note on those that change nothing.
fn reference(mut all: Vec<&'static Signature>, reads: &str) -> String {
    let (mut page, module) = (String::new(), |signature: &Signature| signature.names[0].split('.').next().unwrap());
    all.sort_by_key(|signature| signature.names);
    for signatures in all.chunk_by(|a, b| module(a) == module(b)) {
        let _ = writeln!(page, "\n## {}", module(signatures[0]));
        let mut shared = indexmap::IndexMap::new();
        for signature in signatures {
            let _ = writeln!(page, "\n### {}\n\n{}", signature.names.join(", "), signature.description());
            page += match signature.effect {
                Effect::Changes => "",
                Effect::Reads => reads,
                Effect::RunsStates => "\nIn read-only mode: allowed with `test=True`.\n",
            };
            shared.extend(write_arguments(&mut page, signature).into_iter().map(|group| (group.doc, group)));
        }
        for group in shared.into_values() {
            let _ = writeln!(page, "\n### {}", group.description());
            write_arguments(&mut page, group);
        }
    }
    page
}

fn by_module<'n>(names: impl IntoIterator<Item = &'n str>) -> BTreeMap<&'n str, BTreeSet<&'n str>> {
    let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, name) in names.into_iter().filter_map(|name| name.split_once('.')) {
        modules.entry(module).or_default().insert(name);
    }
    modules
}

/// How much of each of Salt's modules natron has.
fn coverage(title: &str, ours: Vec<&str>, salts: &str) -> String {
    let (ours, mut salts) = (by_module(ours), by_module(salts.lines()));
    let mut page = format!("\n## {title}\n\n| Module | natron has | It lacks |\n|---|---|---|\n");
    for (module, names) in ours {
        let unsupported: Vec<_> = salts.remove(module).unwrap_or_default().difference(&names).copied().collect();
        let (count, all) = (names.len(), names.len() + unsupported.len());
        let _ = writeln!(page, "| `{module}` | {count} of {all} | {} |", unsupported.join(", "));
    }
    page + &format!("\nIt has none of: {}.\n", salts.into_keys().collect::<Vec<_>>().join(", "))
}

#[test]
fn the_pages_are_current() {
    let covered = coverage("States", names(&states()), include_str!("../../tests/recorded/salt-states.txt"))
        + &coverage("Functions", names(&functions()), include_str!("../../tests/recorded/salt-modules.txt"));
    let pages = [
        ("docs/functions.md", reference(functions(), "\nIn read-only mode: allowed.\n")),
        ("docs/state-functions.md", reference(states(), "\nIn read-only mode: checked.\n")),
        ("docs/coverage.md", covered),
    ];
    for (page, generated) in pages {
        let path = format!("{}/{page}", env!("CARGO_MANIFEST_DIR"));
        let written = std::fs::read_to_string(&path).unwrap();
        let current = format!("{}{MARKER}{generated}", written.split_once(MARKER).unwrap().0);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, current).unwrap();
        } else {
            assert!(written == current, "{page} is stale; run: UPDATE_DOCS=1 cargo test --lib reference");
        }
    }
}

#[test]
fn declarations_are_complete_and_unambiguous() {
    for mut names in [names(&functions()), names(&states())] {
        names.sort_unstable();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None, "a name is declared twice");
    }
    for signature in [functions(), states()].concat() {
        let (function, parameters) = (signature.names[0], signature.flattened());
        assert!(!signature.doc.is_empty(), "{function} has no description");
        for (index, parameter) in parameters.iter().enumerate() {
            let name = parameter.name();
            let has_effect = !matches!(parameter.shape, Shape::Unsupported | Shape::Ignored);
            assert!(!has_effect || !parameter.doc.is_empty(), "{function}: {name} has no description");
            assert!(parameters[..index].iter().all(|earlier| earlier.name() != name), "{function}: {name} is repeated");
            let is_text = matches!(parameter.default_value(), Some(Value::Str(_)));
            let is_plain = parameter.default.starts_with('"') && !parameter.default.contains('\\');
            assert!(
                !is_text || is_plain,
                "{function}: {name}'s default is not None, a boolean, an integer or plain text"
            );
        }
    }
}

#[test]
fn examples_use_only_arguments_that_work() {
    let mut count = 0;
    for signature in [functions(), states()].concat() {
        let description = signature.description();
        let Some((_, example)) = description.split_once("Example:\n") else { continue };
        let keywords: Vec<String> = if example.trim_start().starts_with("natron ") {
            let words = shlex::split(example).unwrap().into_iter();
            words.filter_map(|word| Some(word.split_once('=')?.0.into()).filter(|_| !word.starts_with('-'))).collect()
        } else {
            let sls = crate::base::yaml::load(example, "example").unwrap();
            let body = sls.as_map().unwrap().values().next().unwrap();
            let arguments = body.as_map().into_iter().flat_map(|it| it.values()).flat_map(|it| it.as_list().unwrap());
            arguments.flat_map(|it| it.as_map().unwrap().keys().map(Value::to_string)).collect()
        };
        let works = |it: &&&Parameter| !matches!(it.shape, Shape::Unsupported | Shape::Ignored);
        let own: Vec<_> = signature.flattened().iter().filter(works).map(|it| it.name()).collect();
        let is_unknown =
            |key: &&String| !own.contains(&key.as_str()) && !["watch", "unless", "creates"].contains(&key.as_str());
        assert_eq!(keywords.iter().find(is_unknown), None, "{}", signature.names[0]);
        count += 1;
    }
    assert!(count >= 60, "{count}");
}
