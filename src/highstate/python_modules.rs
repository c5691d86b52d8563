//! A tree's own `_modules`, `_states` and `_grains` are Python, which natron cannot run. Whatever fails for want of
//! them says so.

use crate::engine::{Cosmetic, Ctx, Entry, Function, OneOrMany, args};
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
        /// The environments to look in, with commas between them.
        saltenv: OneOrMany<String> = None,
        _refresh: Cosmetic = true,
        _extmod_whitelist: Cosmetic = None,
        _extmod_blacklist: Cosmetic = None,
        _clean_pillar_cache: Cosmetic = false,
    }

    /// Report that the tree has no Python modules to copy. natron runs none, so it fails if there are some.
    struct SyncAll as "saltutil.sync_all", Reads {
        syncing: Syncing,
    }

    /// The same, for one kind; it too fails for a module of any kind.
    struct SyncOne as "saltutil.sync_modules" | "saltutil.sync_states" | "saltutil.sync_grains"
        | "saltutil.sync_renderers" | "saltutil.sync_returners" | "saltutil.sync_utils" | "saltutil.sync_beacons"
        | "saltutil.sync_engines" | "saltutil.sync_executors" | "saltutil.sync_log_handlers" | "saltutil.sync_matchers"
        | "saltutil.sync_output" | "saltutil.sync_outputters" | "saltutil.sync_pillar" | "saltutil.sync_proxymodules"
        | "saltutil.sync_sdb" | "saltutil.sync_serializers" | "saltutil.sync_clouds" | "saltutil.sync_thorium"
        | "saltutil.sync_tops" | "saltutil.sync_wrapper" | "saltutil.sync_resources", Reads {
        syncing: Syncing,
    }

    /// Do nothing: natron's functions are built in, so there are none to load again.
    struct RefreshModules as "saltutil.refresh_modules" | "saltutil.refresh_matchers", Reads {
        _async: Cosmetic = true,
    }
}

impl Syncing {
    fn refuse_any(&self, cx: &Ctx) -> Result<()> {
        let folders: Vec<_> = KINDS.split_whitespace().map(|kind| format!("_{kind}/")).collect();
        let (folders, usual) = (folders.iter().map(String::as_str).collect::<Vec<_>>(), [cx.saltenv()]);
        let saltenvs = if self.saltenv.0.is_empty() { &usual[..] } else { &self.saltenv.0 };
        let mut notes = saltenvs.iter().flat_map(|names| names.split(',')).map(|name| note(cx, name.trim(), &folders));
        notes
            .find(|note| !note.is_empty())
            .map_or(Ok(()), |note| Err(Error::execution(format!("Nothing was synced{note}"))))
    }
}

impl Function for SyncAll {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        self.syncing.refuse_any(cx)?;
        Ok(KINDS.split_whitespace().map(|kind| (kind.into(), Value::List(Vec::new()))).collect())
    }
}

impl Function for SyncOne {
    type Output = Vec<Value>;

    fn call(self, cx: &Ctx) -> Result<Vec<Value>> {
        self.syncing.refuse_any(cx).map(|()| Vec::new())
    }
}

impl Function for RefreshModules {
    type Output = bool;

    fn call(self, _: &Ctx) -> Result<bool> {
        Ok(true)
    }
}
