//! Reads the top file of each environment, and merges them into one.

use indexmap::{IndexMap, IndexSet};

use super::high::first_entry;
use super::text_list;
use super::tree::{Matches, Tree};
use crate::base::value::python;
use crate::base::{Error, Map, Result, Value};

/// For each environment, its targets and what they get.
type Top = IndexMap<String, Map>;
/// For each environment, its top file and those that it includes. An empty one does not count.
type Files = IndexMap<String, Vec<Top>>;

/// What the top files and `master_tops` give this host. With a `saltenv`, only that environment's file and section count.
pub fn matches(tree: &Tree, saltenv: Option<&str>, top_file: Option<&str>) -> Result<Matches> {
    let setting = |key| tree.cx.opts.get(key).filter(|value| value.is_truthy()).map(Value::to_string);
    let path = top_file.map(String::from).or_else(|| setting("state_top")).unwrap_or_else(|| "top.sls".into());
    let path = path.trim_start_matches("salt://").trim_start_matches('/');
    let sources = match saltenv.map(String::from).or_else(|| setting("state_top_saltenv")) {
        Some(only) => IndexSet::from([only]),
        None => tree.environments()?,
    };
    let read = |source: String| read_with_includes(tree, &source, path).map(|tops| (source, tops));
    let files = sources.into_iter().filter(|source| source != "__env__").map(read).collect::<Result<Files>>()?;
    let mut top = match setting("top_file_merging_strategy").as_deref() {
        None | Some("merge") => merge_preferring_base(&files),
        Some("same") => merge_own_sections(&files, setting("default_top").as_deref().unwrap_or("base")),
        Some("merge_all") => merge_all(&files),
        Some(other) => {
            let error = Error::config(format!("Invalid top_file_merging_strategy '{other}'"));
            return Err(error.hint("use merge, same or merge_all"));
        }
    };
    top.retain(|section, _| saltenv.is_none_or(|saltenv| saltenv == section));
    let mut matches = Matches::new();
    for (saltenv, targets) in &top {
        targets.iter().try_for_each(|(target, items)| select(tree, saltenv, target, items, &mut matches))?;
    }
    let come_first = setting("master_tops_first").is_some();
    for (saltenv, names) in tree.cx.upstream.tops(tree.cx.grains)?.iter().filter(|(_, names)| names.is_truthy()) {
        let known = matches.entry(saltenv.to_string()).or_default();
        let at = if come_first { 0 } else { known.len() };
        known.splice(at..at, text_list(Some(names)));
        *known = IndexSet::<_>::from_iter(known.drain(..)).into_iter().collect();
    }
    Ok(matches)
}

fn read_with_includes(tree: &Tree, saltenv: &str, path: &str) -> Result<Vec<Top>> {
    let Some(bytes) = tree.cx.files.read(saltenv, path)? else { return Ok(Vec::new()) };
    let (top, includes) = read(tree, saltenv, path, &bytes)?;
    let mut names = IndexSet::new();
    for pattern in includes {
        names.extend(tree.expand(saltenv, &pattern)?);
    }
    let mut tops = vec![top];
    // As in Salt, their own includes are not followed.
    for sls in names {
        if let Some((path, bytes)) = tree.locate(saltenv, &sls)? {
            tops.push(read(tree, saltenv, &path, &bytes)?.0);
        }
    }
    tops.retain(|top| !top.is_empty());
    Ok(tops)
}

fn read(tree: &Tree, saltenv: &str, path: &str, bytes: &[u8]) -> Result<(Top, Vec<String>)> {
    let failure = |error: Error| error.at(format_args!("Unable to render top file '{saltenv}:{path}'"));
    let mut sections = match tree.render(saltenv, path, None, bytes).map_err(failure)? {
        Value::Map(sections) => sections,
        Value::Null => Map::new(),
        _ => return Err(failure(Error::config("Top data was not formed as a dict"))),
    };
    let includes = text_list(sections.shift_remove("include").as_ref());
    let section = |(name, targets): (Value, Value)| match targets {
        Value::Map(targets) => Ok((name.to_string(), targets)),
        _ => {
            Err(failure(Error::config(format!("The top file matches for saltenv {name} are not formatted as a dict"))))
        }
    };
    Ok((sections.into_iter().map(section).collect::<Result<_>>()?, includes))
}

fn add(merged: &mut Top, section: &str, targets: &Map) {
    if !targets.is_empty() {
        merged.entry(section.into()).or_default().extend(targets.clone());
    }
}

/// Every section of `base`'s file, then each other environment's own section where that has none.
fn merge_preferring_base(files: &Files) -> Top {
    let mut merged = Top::new();
    for (section, targets) in files.get("base").into_iter().flatten().flatten() {
        add(&mut merged, section, targets);
    }
    for (saltenv, tops) in files {
        for targets in tops.iter().filter_map(|top| top.get(saltenv)) {
            if !merged.contains_key(saltenv) {
                add(&mut merged, saltenv, targets);
            }
        }
    }
    merged
}

/// Each environment's section from its own file, or from `default_top`'s if it has none.
fn merge_own_sections(files: &Files, default_top: &str) -> Top {
    let mut merged = Top::new();
    for (saltenv, own) in files {
        let tops = if own.is_empty() { files.get(default_top).unwrap_or(own) } else { own };
        tops.iter().filter_map(|top| top.get(saltenv)).for_each(|targets| add(&mut merged, saltenv, targets));
    }
    merged
}

/// Every section of every file. A target that comes twice gets both lists, and the later matcher.
fn merge_all(files: &Files) -> Top {
    let mut merged = Top::new();
    for (section, targets) in files.values().flatten().flatten() {
        for (target, items) in targets {
            match (merged.entry(section.clone()).or_default().entry(target.clone()).or_insert(items.clone()), items) {
                (Value::List(earlier), Value::List(later)) if earlier != later => {
                    let all = || earlier.iter().chain(later);
                    let names: IndexSet<_> = all().filter(|item| item.as_str().is_some()).collect();
                    *earlier = all().rfind(|item| item.as_map().is_some()).into_iter().chain(names).cloned().collect();
                }
                _ => {}
            }
        }
    }
    merged
}

/// Adds what one target's items give, if the target means this host.
fn select(tree: &Tree, saltenv: &str, target: &Value, items: &Value, matches: &mut Matches) -> Result<()> {
    let items = match items {
        Value::List(items) => items,
        Value::Str(_) => std::slice::from_ref(items),
        _ => {
            return Err(Error::config(format!(
                "Malformed topfile: state declarations for matcher {} in saltenv '{saltenv}' are not formed as a list \
                 (got {})",
                target.repr(),
                python::type_name(items)
            )));
        }
    };
    if !tree.cx.matches_top_entry(&target.to_string(), items)? {
        return Ok(());
    }
    matches.entry(saltenv.into()).or_default();
    for item in items {
        for (target, items) in item.get("subfilter").and_then(Value::as_map).into_iter().flatten() {
            select(tree, saltenv, target, items, matches)?;
        }
        let (saltenv, sls) = match first_entry(item) {
            Some((key, _)) if matches!(key.as_str(), Some("match" | "order" | "subfilter")) => continue,
            Some((other, sls)) if tree.has_environment(&other.to_string())? => (other.to_string(), sls),
            _ => (saltenv.into(), item),
        };
        let Value::Str(sls) = sls else {
            let error = Error::execution(format!("The top file lists {} under '{target}'", item.repr()));
            return Err(error.hint("each item must be an SLS name; quote one that looks like a number"));
        };
        matches.entry(saltenv).or_default().push(sls.clone());
    }
    Ok(())
}
