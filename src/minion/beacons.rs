//! Runs the beacons, in one process that lasts while there are any and a master is connected.

use std::path::PathBuf;
use std::time::Instant;

use crate::base::{Map, Result, Value};
use crate::engine::extensions::synced_folder;
use crate::engine::files::cache::lasting_cache_folder;
use crate::engine::{Ctx, PillarRequest};
use crate::host::minion_socket::Table;
use crate::modules::beacons::{TICK, Watcher, enabled};

/// Ends once there are none, or the daemon has gone.
pub fn run(cx: &Ctx) -> Result<()> {
    let (daemon, copies) = (rustix::process::getppid(), synced_folder(&lasting_cache_folder(cx.opts)?));
    let cache_dir = PathBuf::from(cx.opts.get("cachedir").and_then(Value::as_str).unwrap_or_default());
    let last_synced =
        || ["beacons", "modules", "utils"].map(|kind| copies.join(kind).metadata().and_then(|it| it.modified()).ok());
    let (mut watcher, mut synced, mut pillar_read) = (Watcher::default(), last_synced(), Instant::now());
    let mut own = Table::Beacons.within(cx.opts);
    while rustix::process::getppid() == daemon {
        if std::mem::replace(&mut synced, last_synced()) != synced {
            cx.extensions.reload();
        }
        if pillar_read.elapsed() >= TICK {
            cx.override_pillar(PillarRequest { may_be_held: true, ..Default::default() });
            pillar_read = Instant::now();
        }
        // Each time, so that a beacon that was disabled a moment ago sends nothing. A cleared cache has no socket.
        own = cx.host().minion_table(&cache_dir, Table::Beacons)?.map_or(own, |listing| listing.own);
        let beacons = enabled(&own, cx.pillar()?.as_map().unwrap_or(&Map::new()));
        if beacons.is_empty() {
            break;
        }
        watcher.configure(cx, beacons);
        watcher.look(cx).send(cx);
        watcher.wait()?;
    }
    Ok(())
}
