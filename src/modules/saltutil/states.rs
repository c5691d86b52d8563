//! `saltutil.*`: states that trees use to copy their Python modules to a host.

use crate::base::job::Argument;
use crate::base::{Map, Result};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};

/// What they all call.
const FUNCTION: &str = "saltutil.sync_all";

states! {
    /// Succeed if the tree has no Python modules to copy. natron runs none, so it fails if there are some.
    struct Synchronize as "saltutil.sync_all" | "saltutil.sync_modules" | "saltutil.sync_states" | "saltutil.sync_grains"
        | "saltutil.sync_renderers" | "saltutil.sync_returners" | "saltutil.sync_utils" | "saltutil.sync_beacons"
        | "saltutil.sync_engines" | "saltutil.sync_executors" | "saltutil.sync_log_handlers" | "saltutil.sync_matchers"
        | "saltutil.sync_output" | "saltutil.sync_outputters" | "saltutil.sync_pillar" | "saltutil.sync_proxymodules"
        | "saltutil.sync_sdb" | "saltutil.sync_serializers" | "saltutil.sync_clouds" | "saltutil.sync_thorium"
        | "saltutil.sync_tops" | "saltutil.sync_wrapper", Reads {
        /// Ignored.
        _kwargs: Keywords,
    }
}

impl State for Synchronize {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(Check::Change((), Outcome::default()))
    }

    fn calls(&self) -> Vec<(String, Vec<Argument>)> {
        vec![(FUNCTION.into(), Vec::new())]
    }

    fn dry_run(&self, cx: &Ctx) -> Option<Outcome> {
        Some(Outcome::of(self.apply((), cx, &mut Map::new()), Map::new()))
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        cx.call(FUNCTION, Vec::new()).map(|_| "No updates to sync".into())
    }
}
