//! A tree's own `_modules`, `_states` and `_grains` are Python, which natron cannot run. Whatever fails for want of
//! them says so.

use crate::engine::{Cosmetic, Ctx, Entry, Function, args};
use crate::value::{Error, ErrorKind, Map, Result, Value};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<SyncAll>(), Entry::of::<SyncOne>(), Entry::of::<RefreshModules>()];

const MOST_NAMED: usize = 8;
const KINDS: &str = "clouds beacons modules states sdb grains renderers returners output utils log_handlers executors \
                     proxymodules engines thorium serializers matchers resources";

fn in_folders(cx: &Ctx, saltenv: &str, folders: &[&str]) -> Vec<String> {
    let is_module = |path: &&String| path.ends_with(".py") && folders.iter().any(|folder| path.starts_with(folder));
    cx.files.listing(saltenv).unwrap_or_default().files.iter().filter(is_module).cloned().collect()
}

/// Those that could change what a state run does.
pub fn listed(cx: &Ctx, saltenv: &str) -> Vec<String> {
    in_folders(cx, saltenv, &["_modules/", "_states/", "_grains/", "_renderers/"])
}

/// A hint to append to a message; empty if the tree has no Python files in those folders.
fn note(cx: &Ctx, saltenv: &str, folders: &[&str]) -> String {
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
    let lacks =
        ["is not available", "has no attribute", "is undefined"].iter().any(|text| error.message.contains(text));
    if lacks || error.kind == ErrorKind::UnknownFunction {
        note(cx, saltenv, &["_modules/", "_grains/"])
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
            let lacks_state = comment.contains("was not found") && cx.registry.state(&function).is_none();
            let error = Error::execution(&*comment);
            let note_for = |saltenv| {
                if lacks_state { note(cx, saltenv, &["_states/"]) } else { note_on_rendering(cx, saltenv, &error) }
            };
            comment.extend(saltenvs.clone().map(note_for).find(|note| !note.is_empty()));
        }
    }
}

args! {
    struct Syncing {
        _saltenv: Cosmetic = None,
        _refresh: Cosmetic = true,
        _extmod_whitelist: Cosmetic = None,
        _extmod_blacklist: Cosmetic = None,
        _clean_pillar_cache: Cosmetic = false,
    }

    /// Report that no Python module of any kind was copied: natron runs none.
    struct SyncAll as "saltutil.sync_all", Reads {
        _syncing: Syncing,
    }

    /// Report that no Python module of this kind was copied: natron runs none.
    struct SyncOne as "saltutil.sync_modules" | "saltutil.sync_states" | "saltutil.sync_grains"
        | "saltutil.sync_renderers" | "saltutil.sync_returners" | "saltutil.sync_utils" | "saltutil.sync_beacons"
        | "saltutil.sync_engines" | "saltutil.sync_executors" | "saltutil.sync_log_handlers" | "saltutil.sync_matchers"
        | "saltutil.sync_output" | "saltutil.sync_outputters" | "saltutil.sync_pillar" | "saltutil.sync_proxymodules"
        | "saltutil.sync_sdb" | "saltutil.sync_serializers" | "saltutil.sync_clouds" | "saltutil.sync_thorium"
        | "saltutil.sync_tops" | "saltutil.sync_wrapper" | "saltutil.sync_resources", Reads {
        _syncing: Syncing,
    }

    /// Do nothing: natron's functions are built in, so there are none to load again.
    struct RefreshModules as "saltutil.refresh_modules" | "saltutil.refresh_matchers", Reads {
        _async: Cosmetic = true,
    }
}

impl Function for SyncAll {
    type Output = Map;

    fn call(self, _: &Ctx) -> Result<Map> {
        Ok(KINDS.split_whitespace().map(|kind| (kind.into(), Value::List(Vec::new()))).collect())
    }
}

impl Function for SyncOne {
    type Output = Vec<Value>;

    fn call(self, _: &Ctx) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }
}

impl Function for RefreshModules {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        Ok(true)
    }
}
