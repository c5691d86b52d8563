//! What a syndic passes up: the returns and events of the minions below it.

use super::text;
use crate::base::target::Kind;
use crate::base::{Map, Result, Value};
use crate::master::bus::{self, Event};
use crate::master::sessions::SignedIn;
use crate::master::syndics::{self, Announcement, Claim};
use crate::master::{Master, masking};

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
        let mut shown = data.clone();
        // Salt's master announces a job with its arguments as they were typed.
        if tag.ends_with("/new") && tag.contains("salt/job/") {
            masking::hide_in_record(&mut shown);
        }
        let prefixed = Event::new(format!("{prefix}/{tag}"), shown);
        if !bus::is_well_formed(&prefixed.tag) {
            continue;
        }
        if let Some(announcement) = Announcement::read(&prefixed) {
            note(master, announcement)?;
        }
        master.bus.fire(prefixed);
        if let Some(id) = text(data, "id")
            && bus::is_open_to(&id, tag)
            && !master.claim(&syndic.id, vec![id], Claim::ToSpeak).is_empty()
        {
            master.bus.fire(Event::new(tag, data.clone()));
        }
    }
    Ok(Value::Null)
}

fn note(master: &Master, mut announcement: Announcement) -> Result<()> {
    let claim = |ids| master.claim(&announcement.syndic, ids, Claim::ToSpeak);
    let (minions, mut withdrawn) =
        (claim(std::mem::take(&mut announcement.minions)), claim(announcement.unmatched.clone()));
    announcement.minions = minions;
    // A list may be one batch of its job, whose announcement lacks the others.
    let job = master.known_job(&announcement.jid)?;
    let target = job.as_ref().and_then(|job| job.target.as_ref()).filter(|target| target.kind() != Kind::List);
    withdrawn
        .extend(master.syndics.learn(&announcement, target).into_iter().filter(|id| !master.syndics.remembers(id)));
    master.safeguards.expect(&announcement.jid, &announcement.minions, &withdrawn);
    Ok(())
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
        for id in master.claim(&syndic.id, returns.keys().map(Value::to_string).collect(), Claim::ToSpeak) {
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
    Ok(if master.admit_syndic(&syndic.id) { master.claim(&syndic.id, ids, Claim::ToLogIn) } else { Vec::new() }.into())
}
