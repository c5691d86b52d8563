//! A tree's own `_modules`, `_states` and `_grains` are Python, which natron cannot run. Whatever fails for want of
//! them says so.

use crate::base::{Cause, Error, ErrorKind, Map, Value};
use crate::engine::{Ctx, registry};

const MOST_NAMED: usize = 8;
/// Where a name that a template misses may come from.
const SUPPLIERS: [&str; 2] = ["_modules/", "_grains/"];

fn in_folders(cx: &Ctx, saltenv: &str, folders: &[&str]) -> Vec<String> {
    let is_module = |path: &&String| path.ends_with(".py") && folders.iter().any(|folder| path.starts_with(folder));
    cx.files.listing(saltenv).unwrap_or_default().files.iter().filter(is_module).cloned().collect()
}

/// Those that could change what a state run does.
pub fn listed(cx: &Ctx, saltenv: &str) -> Vec<String> {
    in_folders(cx, saltenv, &["_modules/", "_states/", "_grains/", "_renderers/"])
}

/// A hint to append to a message; empty if the tree has no Python files in those folders.
pub fn note(cx: &Ctx, saltenv: &str, folders: &[&str]) -> String {
    let mut names = in_folders(cx, saltenv, folders);
    if names.len() > MOST_NAMED {
        names.splice(MOST_NAMED.., ["...".into()]);
    }
    if names.is_empty() {
        return String::new();
    }
    format!(
        "\nhint: natron cannot run the tree's Python modules, which may be meant to supply it: {}",
        names.join(", ")
    )
}

pub fn note_on_rendering(cx: &Ctx, saltenv: &str, error: &Error) -> String {
    if error.cause == Some(Cause::Undefined) || error.kind == ErrorKind::UnknownFunction {
        note(cx, saltenv, &SUPPLIERS)
    } else {
        String::new()
    }
}

/// Adds to the comment of each state that natron lacks, or that called a function that it lacks.
pub fn annotate<'a>(cx: &Ctx, saltenvs: impl Iterator<Item = &'a str> + Clone, results: &mut Map) {
    for (tag, result) in results {
        let Value::Map(result) = result else { continue };
        if result.get("result") == Some(&false.into())
            && let Some(Value::Str(comment)) = result.get_mut("comment")
        {
            let mut parts = tag.as_str().unwrap_or_default().split("_|-");
            let function = format!("{}.{}", parts.next().unwrap_or_default(), parts.last().unwrap_or_default());
            let lacks_state = comment.contains("was not found") && registry::state(&function).is_none();
            // A report is only text by now, and may have come from another machine.
            let lacks_name =
                ["is not available", "has no attribute", "is undefined"].iter().any(|it| comment.contains(it));
            let folders: &[_] = if lacks_state {
                &["_states/"]
            } else if lacks_name {
                &SUPPLIERS
            } else {
                continue;
            };
            let note_for = |saltenv| note(cx, saltenv, folders);
            comment.extend(saltenvs.clone().map(note_for).find(|note| !note.is_empty()));
        }
    }
}
