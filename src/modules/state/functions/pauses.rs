//! Holding or ending a run that another job has started.

use std::path::Path;

use crate::base::{Error, Map, Result, Value, map};
use crate::engine::files::cache::lasting_cache_folder;
use crate::engine::run::pauses::{ANY_STATE, FOLDER, of_job};
use crate::engine::{Ctx, OneOrMany, functions};

functions! {
    struct Point {
        /// The job, which must be running on this minion.
        jid: String,
        /// The state's id; unless given, whichever state is next.
        state_id: Option<String> = None,
    }

    /// Have a run wait before a state, until `state.resume`.
    struct Pause as "state.pause" => pause {
        point: Point,
        /// Wait at most this many seconds.
        duration: Option<u64> = None,
    }

    /// Undo `state.pause` or `state.soft_kill`; without `state_id`, for every state.
    struct Resume as "state.resume" => resume { point: Point }

    /// Have a run end before a state. The one that is running finishes.
    struct SoftKill as "state.soft_kill" => soft_kill { point: Point }

    /// Return, for each running job, the states at which it is to wait or end.
    struct GetPauses as "state.get_pauses", Reads => get_pauses {
        /// Only these jobs.
        jid: OneOrMany<String> = None,
    }
}

fn running_jids(cx: &Ctx) -> Vec<String> {
    let cache = cx.opts.get("cachedir").and_then(Value::as_str).map(Path::new);
    cache.iter().flat_map(|cache| cx.host().running_jobs(cache)).map(|job| job.jid).collect()
}

impl Point {
    fn order(self, cx: &Ctx, mut order: Map) -> Result<Value> {
        let running = running_jids(cx);
        if !running.contains(&self.jid) {
            return Err(Error::execution(format!("No job {} is running on this minion", self.jid))
                .hint("saltutil.running lists its jobs; a run over SSH cannot be paused"));
        }
        // What was asked of jobs that have ended.
        let folder = lasting_cache_folder(cx.opts)?.join(FOLDER);
        for jid in cx.host().list(&folder.to_string_lossy()).iter().filter(|jid| !running.contains(jid)) {
            of_job(cx.opts, jid).iter().try_for_each(|stored| stored.remove(cx.host()))?;
        }
        let id = self.state_id.as_deref().unwrap_or(ANY_STATE);
        of_job(cx.opts, &self.jid)?.edit(cx.host(), |all| {
            // A pause does not take back an order to end.
            order.extend(all.get(id).and_then(|old| old.get("kill")).map(|kill| ("kill".into(), kill.clone())));
            all.insert(id.into(), order.into());
            Value::Null
        })
    }
}

fn pause(args: Pause, cx: &Ctx) -> Result<Value> {
    let duration = args.duration.filter(|seconds| *seconds > 0);
    args.point.order(cx, duration.map(|seconds| map! { "duration" => seconds }).unwrap_or_default())
}

fn soft_kill(args: SoftKill, cx: &Ctx) -> Result<Value> {
    args.point.order(cx, map! { "kill" => true })
}

fn resume(Resume { point }: Resume, cx: &Ctx) -> Result<Value> {
    let stored = of_job(cx.opts, &point.jid)?;
    match point.state_id.filter(|id| id != ANY_STATE) {
        Some(id) => stored.edit(cx.host(), |all| drop(all.shift_remove(id.as_str())))?,
        None => stored.remove(cx.host())?,
    }
    Ok(Value::Null)
}

fn get_pauses(args: GetPauses, cx: &Ctx) -> Result<Map> {
    let mut all = Map::new();
    for jid in running_jids(cx).iter().filter(|jid| args.jid.0.is_empty() || args.jid.0.contains(jid)) {
        let Ok(stored) = of_job(cx.opts, jid) else { continue };
        let orders = stored.read(cx.host())?;
        all.extend((!orders.is_empty()).then(|| (jid.into(), orders.into())));
    }
    Ok(all)
}
