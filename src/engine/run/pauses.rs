//! Holds or ends a minion's run between two states, as another job asks.

use std::time::{Duration, Instant};

use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;
use crate::engine::files::stored::StoredMap;

/// In place of a state's id.
pub const ANY_STATE: &str = "__all__";
pub const FOLDER: &str = "state_pause";
const POLL: Duration = Duration::from_millis(200);

/// By state id, a map that may have `duration` and `kill`.
pub fn of_job(opts: &Map, jid: &str) -> Result<StoredMap> {
    if jid.is_empty() || !jid.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(Error::invocation(format!("'{jid}' is not a job id")));
    }
    StoredMap::in_cache(opts, &format!("{FOLDER}/{jid}"))
}

/// Waits while the state is paused. Returns whether the run goes on.
pub fn wait_before(cx: &Ctx, id: &str) -> Result<bool> {
    let jid = cx.identity.published.as_ref().and_then(|job| job.get("jid"));
    let Some(stored) = jid.and_then(|jid| of_job(cx.opts, &jid.to_string()).ok()) else { return Ok(true) };
    let start = Instant::now();
    loop {
        let all = stored.read(cx.host())?;
        let orders = || [id, ANY_STATE].into_iter().filter_map(|key| all.get(key));
        if orders().any(|order| order.get("kill").is_some()) {
            return Ok(false);
        }
        let is_over = |order: &Value| {
            order.get("duration").and_then(Value::as_int::<u64>).is_some_and(|most| start.elapsed().as_secs() >= most)
        };
        if orders().next().is_none_or(is_over) {
            return Ok(true);
        }
        cx.sleep(POLL)?;
    }
}
