//! `saltutil.*`: states that copy a tree's extensions to a host.

use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};

states! {
    /// Call the function of the same name, and report the extensions that were new or changed.
    struct Synchronize as "saltutil.sync_all" | "saltutil.sync_modules" | "saltutil.sync_states" | "saltutil.sync_grains"
        | "saltutil.sync_renderers" | "saltutil.sync_returners" | "saltutil.sync_utils" | "saltutil.sync_beacons"
        | "saltutil.sync_engines" | "saltutil.sync_executors" | "saltutil.sync_log_handlers" | "saltutil.sync_matchers"
        | "saltutil.sync_output" | "saltutil.sync_outputters" | "saltutil.sync_pillar" | "saltutil.sync_proxymodules"
        | "saltutil.sync_sdb" | "saltutil.sync_serializers" | "saltutil.sync_clouds" | "saltutil.sync_thorium"
        | "saltutil.sync_tops" | "saltutil.sync_wrapper", Reads {
        /// The function's arguments.
        kwargs: Keywords,
    }
}

impl State for Synchronize {
    /// The function.
    type Plan = String;

    fn check(&self, probe: &Probe) -> Result<Check<String>> {
        let function = probe.state_function();
        Ok(Check::Change(function.clone(), Outcome::pending(format!("{function} would have been run"), Map::new())))
    }

    fn apply(&self, function: String, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let arguments = self.kwargs.0.iter().filter(|given| given.name.as_deref() != Some("name")).cloned();
        let kind = function.trim_start_matches("saltutil.sync_");
        *changes = match cx.call(&function, arguments.collect())? {
            Value::Map(by_kind) => by_kind,
            names => map! { kind => names },
        };
        changes.retain(|_, names| names.is_truthy());
        Ok(match (changes.is_empty(), kind) {
            (true, _) => "No updates to sync".into(),
            (_, "all") => "Sync performed".into(),
            _ => format!("Updated {kind}."),
        })
    }
}
