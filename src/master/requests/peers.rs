//! Jobs that one minion publishes for others, as far as the `peer` setting allows.

use super::text;
use crate::base::job::Argument;
use crate::base::{Map, Result, Value, map};
use crate::engine::orchestrator::{Family, MasterCall};
use crate::engine::{PeerRequest, PeerWork};
use crate::master::acl::Caller;
use crate::master::order::{Job, Order, Purpose};
use crate::master::sessions::SignedIn;
use crate::master::{Master, lock, runners, targeting};
use crate::transport::publish as published;

/// An empty answer is a refusal, as in Salt.
pub fn publish(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let (function, target) = (text(&load, "fun").unwrap_or_default(), load.get("tgt").cloned().unwrap_or_default());
    let arguments = load.get("arg").and_then(Value::as_list).unwrap_or_default().to_vec();
    let job = Job::new(target.clone(), &text(&load, "tgt_type").unwrap_or("glob".into()));
    let job = job.calling(&function, arguments.iter().cloned().map(Argument::positional).collect());
    // The rules below take the place of the ACL.
    let caller = || Caller { name: format!("peer_{}", minion.id), uid: u32::MAX, groups: Vec::new(), is_owner: true };
    let mut order = Order { job, purpose: Purpose::Preview, peer: Some(minion.id.clone()), ..Order::default() };
    // The answer would tell of other minions' pillars.
    if targeting::parse(&order.job.to_load(), &master.sources.target_options)?.reads_pillar() {
        master.warnings.note(format_args!("{} may not target other minions by pillar", minion.id));
        return Ok(Map::new().into());
    }
    let hosts = master.submit(caller(), &order)?.1.certain;
    if hosts.is_empty() {
        let signed = master.sources.sign(
            &minion.id,
            &PeerRequest { target: target.to_string(), function, arguments, work: PeerWork::Signing },
        )?;
        return Ok(signed.map(|answer| map! { "answer" => answer }).unwrap_or_default().into());
    }
    // A host that could publish could do so in the name of this one's peers.
    if function.starts_with("publish.")
        || !hosts.iter().all(|host| master.sources.peers.allow(&minion.id, &function, host))
    {
        master.warnings.note(format_args!("{} may not have other minions run {function:.80}; see `peer`", minion.id));
        return Ok(Map::new().into());
    }
    (order.job, order.purpose) = (order.job.narrowed(&hosts), Purpose::Start);
    let started = master.submit(caller(), &order)?.2;
    Ok(started.map(|started| map! { "jid" => started.jid, "minions" => hosts }).unwrap_or_default().into())
}

/// `peer_run`. An empty answer is a refusal here too.
pub fn run(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let Some(request) = published::requests("", &load)?.pop() else { return Ok(Map::new().into()) };
    if !master.sources.peer_runners.allow(&minion.id, &request.function, "") {
        master.warnings.note(format_args!("{} may not run {:.80}; see `peer_run`", minion.id, request.function));
        return Ok(Map::new().into());
    }
    let mut run = master.run.nested()?;
    run.user = format!("peer_{}", minion.id);
    let call = MasterCall { family: Family::Runner, function: request.function, arguments: request.arguments };
    Ok(runners::call_from_daemon(call, &mut run).map_or_else(|error| error.to_string().into(), |answer| answer.value))
}

/// The returns so far, for the minion that published the job.
pub fn returns(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    let (cache, jid) = (lock(&master.jobs.cache), text(&load, "jid").unwrap_or_default());
    let is_its_own = |load: &Map| load.get("user") == Some(&format!("peer_{}", minion.id).into());
    if !cache
        .job(&jid)?
        .is_some_and(|job| job.origin == crate::master::jobcache::Origin::Master && is_its_own(&job.load))
    {
        return Ok(Map::new().into());
    }
    let entry = |(id, result): (Value, Value)| (id, map! { "ret" => result.get("return").cloned() }.into());
    Ok(Value::Map(cache.returns(&jid)?.into_iter().map(entry).collect()))
}
