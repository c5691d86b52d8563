//! `event.*`: events for the master's bus, or for whoever listens to `natron ssh`.

use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, Keywords, Unsupported, functions};

functions! {
    /// Fire an event, and do not wait. The master drops one whose tag is reserved for it, or for another minion.
    pub struct Send as "event.send" => send {
        /// Its tag, such as `deploy/done`.
        tag: String,
        /// Its data.
        data: Option<Map> = None,
        _preload: Unsupported = None,
        _with_env: Unsupported = false,
        /// Add all grains, or those in this list.
        with_grains: Value = false,
        /// Add the whole pillar, or the keys in this list.
        with_pillar: Value = false,
        _with_env_opts: Unsupported = false,
        /// More data.
        kwargs: Keywords,
    }

    /// Fire an event with any data, and do not wait.
    struct FireMaster as "event.fire_master" => fire_master {
        /// Its data.
        data: Value,
        /// Its tag.
        tag: String,
        _preload: Unsupported = None,
    }
}

fn send(args: Send, cx: &Ctx) -> Result<bool> {
    let mut event = Map::new();
    let mut add = |name: &str, wanted: &Value, mut all: Map| {
        all.retain(|key, _| wanted.as_list().is_none_or(|keys| keys.contains(key)));
        event.insert(name.into(), all.into());
    };
    if args.with_grains.is_truthy() {
        add("grains", &args.with_grains, cx.grains.all()?);
    }
    if args.with_pillar.is_truthy() {
        add("pillar", &args.with_pillar, cx.pillar()?.as_map().cloned().unwrap_or_default());
    }
    event.extend(args.kwargs.into_map().into_iter().chain(args.data.unwrap_or_default()));
    cx.upstream.event(&args.tag, event.into());
    Ok(true)
}

fn fire_master(args: FireMaster, cx: &Ctx) -> Result<bool> {
    cx.upstream.event(&args.tag, args.data);
    Ok(true)
}
