//! `saltutil.sync_*`: the functions that copy a tree's Python modules to a host.

use crate::base::{Error, Map, Result, Value};
use crate::engine::compile::python_modules::note;
use crate::engine::{Ctx, Ignored, OneOrMany, functions};

const KINDS: &str = "clouds beacons modules states sdb grains renderers returners output utils log_handlers executors \
                     proxymodules engines thorium serializers matchers resources";

functions! {
    struct Syncing {
        /// The environments to look in, with commas between them.
        saltenv: OneOrMany<String> = None,
        _refresh: Ignored = true,
        _extmod_whitelist: Ignored = None,
        _extmod_blacklist: Ignored = None,
        _clean_pillar_cache: Ignored = false,
    }

    /// Report that the tree has no Python modules to copy. natron runs none, so it fails if there are some.
    struct SyncAll as "saltutil.sync_all", Reads => sync_all {
        syncing: Syncing,
    }

    /// The same, for one kind; it too fails for a module of any kind.
    struct SyncOne as "saltutil.sync_modules" | "saltutil.sync_states" | "saltutil.sync_grains"
        | "saltutil.sync_renderers" | "saltutil.sync_returners" | "saltutil.sync_utils" | "saltutil.sync_beacons"
        | "saltutil.sync_engines" | "saltutil.sync_executors" | "saltutil.sync_log_handlers" | "saltutil.sync_matchers"
        | "saltutil.sync_output" | "saltutil.sync_outputters" | "saltutil.sync_pillar" | "saltutil.sync_proxymodules"
        | "saltutil.sync_sdb" | "saltutil.sync_serializers" | "saltutil.sync_clouds" | "saltutil.sync_thorium"
        | "saltutil.sync_tops" | "saltutil.sync_wrapper" | "saltutil.sync_resources", Reads => sync_one {
        syncing: Syncing,
    }

    /// Do nothing: natron's functions are built in, so there are none to load again.
    struct RefreshModules as "saltutil.refresh_modules" | "saltutil.refresh_matchers", Reads => refresh_modules {
        _async: Ignored = true,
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

fn sync_all(args: SyncAll, cx: &Ctx) -> Result<Map> {
    args.syncing.refuse_any(cx)?;
    Ok(KINDS.split_whitespace().map(|kind| (kind.into(), Value::List(Vec::new()))).collect())
}

fn sync_one(args: SyncOne, cx: &Ctx) -> Result<Vec<Value>> {
    args.syncing.refuse_any(cx).map(|()| Vec::new())
}

fn refresh_modules(_: RefreshModules, _: &Ctx) -> Result<bool> {
    Ok(true)
}
