//! Runs the tree's `_beacons`, in one process that lasts as long as the connection to a master.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;
use crate::engine::extensions::{Kind, synced_folder};
use crate::engine::files::cache::lasting_cache_folder;

pub const TAG: &str = "salt/beacon/";
const TICK: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Beacon {
    last_run: Option<Instant>,
    /// So that a lasting fault is logged once.
    fault: Option<Error>,
}

/// Those of the settings and the pillar.
pub fn configured(opts: &Map, pillar: &Map) -> Map {
    let mut all: Map =
        [pillar, opts].into_iter().filter_map(|it| it.get("beacons")?.as_map().cloned()).flatten().collect();
    if all.shift_remove("enabled") == Some(false.into()) { Map::new() } else { all }
}

/// Ends with an error once the daemon has gone.
pub fn run(cx: &Ctx) -> Result<Infallible> {
    let (daemon, copies) = (rustix::process::getppid(), synced_folder(&lasting_cache_folder(cx.opts)?));
    let last_synced =
        || ["beacons", "modules", "utils"].map(|kind| copies.join(kind).metadata().and_then(|it| it.modified()).ok());
    let (mut beacons, mut synced) = (HashMap::<_, Beacon>::new(), last_synced());
    while rustix::process::getppid() == daemon {
        if std::mem::replace(&mut synced, last_synced()) != synced {
            cx.extensions.reload();
        }
        cx.override_pillar(crate::engine::PillarRequest { may_be_held: true, ..Default::default() });
        for (name, config) in configured(cx.opts, cx.pillar()?.as_map().unwrap_or(&Map::new())) {
            let beacon = beacons.entry(name.to_string()).or_default();
            let fault = beacon
                .run_if_due(cx, &name.to_string(), config)
                .unwrap_or_else(|| beacon.fault.clone().map_or(Ok(()), Err))
                .err();
            if let Some(error) = fault.as_ref().filter(|_| fault != beacon.fault) {
                log::error!("The beacon {name} failed: {error}");
            }
            beacon.fault = fault;
        }
        cx.sleep(TICK)?;
    }
    Err(Error::execution("the minion has stopped"))
}

impl Beacon {
    fn run_if_due(&mut self, cx: &Ctx, name: &str, config: Value) -> Option<Result<()>> {
        let mut items = config.as_list().unwrap_or(std::slice::from_ref(&config)).to_vec();
        let mut take = |key: &str| {
            let value = items
                .iter_mut()
                .find_map(|item| if let Value::Map(item) = item { item.shift_remove(key) } else { None });
            items.retain(Value::is_truthy);
            value.unwrap_or_default()
        };
        let [enabled, interval, run_once, pauses, module] =
            ["enabled", "interval", "run_once", "disable_during_state_run", "beacon_module"].map(&mut take);
        let interval = interval.to_string().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let is_due = self.last_run.is_none_or(|last| !run_once.is_truthy() && Some(last.elapsed()) >= interval);
        let is_applying =
            || cx.call("saltutil.is_running", vec![Argument::positional("state.*")]).is_ok_and(|jobs| jobs.is_truthy());
        if enabled == false.into() || !is_due || (pauses.is_truthy() && is_applying()) {
            return None;
        }
        self.last_run = Some(Instant::now());
        Some(fire(cx, name, module.as_str().unwrap_or(name), items))
    }
}

fn fire(cx: &Ctx, name: &str, module: &str, config: Vec<Value>) -> Result<()> {
    let arguments = vec![Argument::positional(config)];
    if let Some((Value::List(verdict), _)) =
        cx.call_if_defined(Kind::Beacons, &format!("{module}.validate"), &arguments)?
        && let [Value::Bool(false), why] = &verdict[..]
    {
        return Err(Error::config(why.to_string()));
    }
    let events = cx.call_extension(Kind::Beacons, &format!("{module}.beacon"), arguments)?;
    for mut event in events.as_list().unwrap_or_default().iter().filter_map(Value::as_map).cloned() {
        let end = event.shift_remove("tag").map(|tag| tag.to_string()).unwrap_or_default();
        event.entry("id".into()).or_insert(cx.id.into());
        let mut event = event.into();
        cx.secrets.masker().value(&mut event);
        cx.upstream.event(&format!("{TAG}{}/{name}/{end}", cx.id), event);
    }
    Ok(())
}
