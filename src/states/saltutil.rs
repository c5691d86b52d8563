//! `saltutil.*`: states that trees use to copy their Python modules to a host.

use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, StateEntry, args};
use crate::value::{Map, Result};

pub const STATES: &[StateEntry] = &[StateEntry::of::<Synchronize>()];

/// What they all call.
pub const FUNCTION: &str = "saltutil.sync_all";

args! {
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

    fn rehearse(&self, cx: &Ctx) -> Option<Outcome> {
        Some(Outcome::of(self.apply((), cx, &mut Map::new()), Map::new()))
    }

    fn apply(&self, (): (), cx: &Ctx, _: &mut Map) -> Result<String> {
        cx.call(FUNCTION, Vec::new()).map(|_| "No updates to sync".into())
    }
}
