//! `event.*`: events for the master's bus, or for whoever listens to `natron ssh`.

use crate::engine::{Ctx, Entry, Function, Keywords, Lacking, args};
use crate::value::{Map, Result, Value};

pub const FUNCTIONS: &[Entry] = &[Entry::of::<Send>(), Entry::of::<FireMaster>()];

args! {
    /// Fire an event, and do not wait. The master drops one whose tag is reserved for it, or for another minion.
    pub struct Send as "event.send" {
        /// Its tag, such as `deploy/done`.
        tag: String,
        /// Its data.
        data: Option<Map> = None,
        _preload: Lacking = None,
        _with_env: Lacking = false,
        /// Add all grains, or those in this list.
        with_grains: Value = false,
        /// Add the whole pillar, or the keys in this list.
        with_pillar: Value = false,
        _with_env_opts: Lacking = false,
        /// More data.
        kwargs: Keywords,
    }

    /// Fire an event with any data, and do not wait.
    struct FireMaster as "event.fire_master" {
        /// Its data.
        data: Value,
        /// Its tag.
        tag: String,
        _preload: Lacking = None,
    }
}

impl Function for Send {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let mut event = Map::new();
        let mut add = |name: &str, wanted: &Value, mut all: Map| {
            all.retain(|key, _| wanted.as_list().is_none_or(|keys| keys.contains(key)));
            event.insert(name.into(), all.into());
        };
        if self.with_grains.is_truthy() {
            add("grains", &self.with_grains, cx.grains.all()?);
        }
        if self.with_pillar.is_truthy() {
            add("pillar", &self.with_pillar, cx.pillar()?.as_map().cloned().unwrap_or_default());
        }
        event.extend(self.kwargs.into_map().into_iter().chain(self.data.unwrap_or_default()));
        cx.upstream.event(&self.tag, event.into());
        Ok(true)
    }
}

impl Function for FireMaster {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        cx.upstream.event(&self.tag, self.data);
        Ok(true)
    }
}
