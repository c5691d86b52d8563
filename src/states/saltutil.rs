//! `saltutil.*`: states that trees use to copy their Python modules to a host.

use crate::engine::{Check, Ctx, Keywords, Probe, State, StateEntry, args};
use crate::value::{Map, Result};

pub const STATES: &[StateEntry] = &[StateEntry::of::<Synchronize>()];

args! {
    /// Succeed with no changes: natron runs no Python modules, so it copies none.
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
    type Plan = std::convert::Infallible;

    fn check(&self, _: &Probe) -> Result<Check<Self::Plan>> {
        Ok(Check::Satisfied("No updates to sync".into()))
    }

    fn apply(&self, plan: Self::Plan, _: &Ctx, _: &mut Map) -> Result<String> {
        match plan {}
    }
}
