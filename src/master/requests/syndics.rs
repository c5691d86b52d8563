//! What a syndic passes up: the returns and events of the minions below it.

use super::text;
use crate::base::{Map, Result, Value};
use crate::master::Master;
use crate::master::bus::{self, Event};
use crate::master::sessions::SignedIn;
use crate::master::syndics::{self, Announcement};

/// Whether this `_minion_event` is one that only a syndic sends.
pub fn is_speaking(master: &Master, sender: &SignedIn, load: &Map) -> bool {
    let own = syndics::prefix(&sender.id);
    master.syndics.wait.is_some()
        && (text(load, "pretag").is_some_and(|pretag| pretag == own) || text(load, "tag") == Some(own + "/start"))
}

/// Each event goes under the syndic's prefix; and bare too, if it is one that its minion could have fired here.
pub fn fire(master: &Master, syndic: &SignedIn, mut load: Map) -> Result<Value> {
    if !master.admit_syndic(&syndic.id) {
        return Ok(false.into());
    }
    let prefix = syndics::prefix(&syndic.id);
    let Some(Value::List(events)) = load.swap_remove("events") else {
        master.bus.fire(Event::new(prefix + "/start", load));
        return Ok(Value::Null);
    };
    for event in events {
        let (Some(Value::Str(tag)), Some(Value::Map(data))) = (event.get("tag"), event.get("data")) else { continue };
        let prefixed = Event::new(format!("{prefix}/{tag}"), data.clone());
        if !bus::is_well_formed(&prefixed.tag) {
            continue;
        }
        if let Some(Announcement { jid, minions, .. }) = Announcement::read(&prefixed) {
            master.safeguards.expect(&jid, &master.claim(&syndic.id, minions));
        }
        master.bus.fire(prefixed);
        if let Some(id) = text(data, "id")
            && bus::is_open_to(&id, tag)
            && !master.claim(&syndic.id, vec![id]).is_empty()
        {
            master.bus.fire(Event::new(tag, data.clone()));
        }
    }
    Ok(Value::Null)
}

/// `_syndic_return`: a list of jobs, each with the returns of some minions.
pub fn take_returns(master: &Master, syndic: &SignedIn, mut load: Map) -> Result<Value> {
    if !master.admit_syndic(&syndic.id) {
        return Ok(false.into());
    }
    let jobs = match load.swap_remove("load") {
        Some(Value::List(jobs)) => jobs,
        _ => vec![load.into()],
    };
    for job in jobs {
        let Value::Map(mut job) = job else { continue };
        let Some(Value::Map(mut returns)) = job.swap_remove("return") else { continue };
        job.retain(|key, _| matches!(key.as_str(), Some("jid" | "fun" | "out" | "master_id")));
        for id in master.claim(&syndic.id, returns.keys().map(Value::to_string).collect()) {
            let Some(Value::Map(mut returned)) = returns.swap_remove(&*id) else { continue };
            returned.extend(job.clone().with("id", (&id).into()).with("cmd", "_return".into()));
            master.take_return(&id, Some(&syndic.id), returned)?;
        }
    }
    Ok(Value::Null)
}

/// Those of `minions` that the syndic may speak for. It asks before it logs in to any, since the others get the job
/// in another way.
pub fn claim(master: &Master, syndic: &SignedIn, load: Map) -> Result<Value> {
    let ids = load.get("minions").and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string).collect();
    Ok(if master.admit_syndic(&syndic.id) { master.claim(&syndic.id, ids) } else { Vec::new() }.into())
}
