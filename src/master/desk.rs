//! The local socket on which jobs are submitted. The kernel says who is calling; [`super::client`] is the other end.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Master;
use super::acl::{self, Caller, Scope};
use super::client::{MAX_FRAME_BYTES, PROTOCOL, frame};
use super::jobs::Started;
use super::safeguards::{self, Submission};
use super::targeting::{self, Selection};
use super::watch::{Patience, Watch};
use crate::host::Observer;
use crate::value::{Context, Error, Map, Result, Value, map, msgpack};
use crate::wire::publish;

const READ_PATIENCE: Duration = Duration::from_secs(30);
/// Connections of other users than the master's owners.
const MOST_GUESTS: usize = 256;
/// What anyone's job may carry, and what only an owner's may.
const FIELDS: [&str; 7] = ["fun", "arg", "tgt", "tgt_type", "delimiter", "metadata", "start_event"];
const OWNERS_FIELDS: [&str; 5] = ["ret", "ret_config", "ret_kwargs", "module_executors", "executor_opts"];

pub async fn accept(master: Arc<Master>, listener: UnixListener) {
    let guests = Arc::new(Semaphore::new(MOST_GUESTS));
    loop {
        let Ok((uid, mut stream)) =
            listener.accept().await.and_then(|(stream, _)| Ok((stream.peer_cred()?.uid(), stream)))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let is_owner = uid == 0 || uid == rustix::process::geteuid().as_raw();
        let Ok(place) = (!is_owner).then(|| guests.clone().try_acquire_owned()).transpose() else {
            master.complaints.note(format_args!("Turned the uid {uid} away: {MOST_GUESTS} users are connected"));
            continue;
        };
        let master = master.clone();
        tokio::spawn(async move {
            let _place = place;
            if let Err(error) = serve(&master, &mut stream, uid, is_owner).await {
                log::info!("A command of the uid {uid} failed: {error}");
                let error =
                    map! { "kind" => error.kind.name(), "message" => &error.message, "hint" => error.hint.as_ref() };
                let _ = timeout(READ_PATIENCE, send(&mut stream, map! { "error" => error })).await;
            }
        });
    }
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), message: Map) -> Result<()> {
    stream.write_all(&frame(message)?).await.context(|| "cannot answer")
}

async fn receive(stream: &mut UnixStream) -> std::io::Result<Vec<u8>> {
    let (length, mut bytes) = (stream.read_u32().await?, Vec::new());
    if length > MAX_FRAME_BYTES {
        return Err(std::io::Error::other("it is too large"));
    }
    stream.take(length.into()).read_to_end(&mut bytes).await.map(|_| bytes)
}

fn identify(uid: u32, is_owner: bool) -> Caller {
    let host = Observer;
    let user = host.user_by_id(uid);
    let groups = user.as_ref().filter(|_| !is_owner).map(|user| host.named_groups_of(user)).unwrap_or_default();
    let name = user.map_or_else(|| uid.to_string(), |user| user.name);
    Caller { name, uid, groups: groups.into_iter().map(|group| group.name).collect(), is_owner }
}

async fn serve(master: &Arc<Master>, stream: &mut UnixStream, uid: u32, is_owner: bool) -> Result<()> {
    let lane = if is_owner { &master.lanes.jobs } else { &master.lanes.files };
    let caller = lane.run(move || Ok(identify(uid, is_owner))).await?;
    if !master.acl.knows(&caller) {
        return Err(acl::refusal(&caller.name, "publish jobs").hint("see `publisher_acl`"));
    }
    let bytes = timeout(READ_PATIENCE, receive(stream)).await.unwrap_or_else(|late| Err(late.into()));
    let order = msgpack::read(&bytes.context(|| "cannot read the order")?)?;
    if order.get("version") != Some(&PROTOCOL.into()) {
        return Err(Error::protocol("the master is another release of natron").hint("restart it after an upgrade"));
    }
    let seconds = |key| order.get(key).and_then(Value::as_int::<u32>).map(|time| Duration::from_millis(time.into()));
    let patience = seconds("timeout").zip(seconds("gather")).map(|(timeout, gather)| Patience { timeout, gather });

    let submitting = master.clone();
    let (user, selection, started) = master.lanes.jobs.run(move || submitting.submit(caller, &order)).await?;
    let jid = started.as_ref().map(|started| &started.jid);
    send(stream, map! { "jid" => jid, "minions" => selection.expected.clone(), "missing" => selection.missing })
        .await?;
    let Some((started, patience)) = started.zip(patience) else { return Ok(()) };

    let mut watch = Watch::new(master.clone(), started, user.into(), selection.expected, patience);
    let (mut hang_up, mut stream) = stream.split();
    loop {
        let event = tokio::select! {
            event = watch.next() => event?,
            _ = hang_up.read_u8() => return Ok(()),
        };
        let Some(event) = event else { break };
        // The event is passed on as it is packed, as the only entry of a map.
        let lead = b"\x81\xa8returned";
        let length = ((lead.len() + event.packed().len()) as u32).to_be_bytes();
        stream.write_all(&[&length[..], lead, event.packed()].concat()).await.context(|| "cannot answer")?;
    }
    let is_connected = |id: &String| master.gate.address_of(id).is_some_and(|address| master.crowd.has(address));
    send(
        &mut stream,
        map! { "silent" => watch.waiting.iter().map(|id| (id.into(), is_connected(id).into())).collect::<Map>() },
    )
    .await
}

impl Master {
    /// Nothing is started for a preview, or if no minion matches.
    pub fn submit(&self, mut caller: Caller, order: &Value) -> Result<(String, Selection, Option<Started>)> {
        let sudo_user = order.get("sudo_user").filter(|_| caller.is_owner).cloned();
        let who = map! { "user" => &caller.name, "uid" => caller.uid, "sudo_user" => sudo_user, "via" => "master" };
        if let Some(name) = order.get("sudo_user").and_then(Value::as_str).filter(|_| caller.is_owner) {
            let host = Observer;
            let bound =
                (self.acl.applies_to_sudo && !self.acl.is_empty() && name != caller.name).then(|| host.user(name));
            if let Some(user) = bound {
                let groups = user.map(|user| host.named_groups_of(&user)).unwrap_or_default();
                (caller.is_owner, caller.groups) = (false, groups.into_iter().map(|group| group.name).collect());
            }
            caller.name = format!("sudo_{name}");
        }
        let mut job = order.get("job").and_then(Value::as_map).cloned().unwrap_or_default();
        let is_allowed = |key: &str| FIELDS.contains(&key) || (caller.is_owner && OWNERS_FIELDS.contains(&key));
        if let Some(key) = job.keys().find(|key| !key.as_str().is_some_and(is_allowed)) {
            return Err(acl::refusal(&caller.name, &format!("give a job the field {key}")));
        }
        // A salt-minion reads bytes as text, where the ACL would have seen something else.
        if !caller.is_owner && order.get("job").is_some_and(holds_bytes) {
            return Err(acl::refusal(&caller.name, "put binary data into a job"));
        }
        let (options, data) = (&self.sources.target_options, &self.sources.data);
        let target = targeting::parse(&job, options)?;
        let mut selection = targeting::select(&target, &self.survey_keys()?, data)?;
        let purpose = order.get("purpose").and_then(Value::as_str);
        if purpose == Some("preview") && !job.contains_key("fun") {
            job.extend(ping());
        }
        let calls = publish::requests("", &job)?;
        let scope = match self.acl.check(&caller, &calls, &selection.expected, data) {
            // The verdict itself would tell of other minions' pillars.
            Ok(Scope::TheseMinions) | Err(_) if !caller.is_owner && target.reads_pillar() => {
                Err(acl::refusal(&caller.name, "target by pillar").hint("that needs a rule for all minions"))
            }
            scope => scope,
        };
        if calls.is_empty() {
            return Err(Error::usage("the job names no function"));
        }
        let scope = scope.inspect_err(|error| self.complaints.note(format_args!("{}", error.message)));
        if purpose == Some("preview") {
            return scope.map(|_| (caller.name, selection, None));
        }
        let (shown_target, is_read_only) = (job.get("tgt").map(Value::to_string), self.safeguards.grant(order)?);
        let mut submission = Submission { who, calls: &calls, target: shown_target.unwrap_or_default(), is_read_only };
        let restricted = if is_read_only { safeguards::restrict(&mut job, &calls) } else { Ok(()) };
        let scope = scope.and_then(|scope| restricted.map(|()| scope));
        let scope = scope.map_err(|why| self.safeguards.refuse(&submission, why))?;
        match scope {
            Scope::AnyMinion => targeting::spell_out(&mut job, &target, options),
            // Minions match a target themselves, so one whose grains have changed would run it unchecked.
            Scope::TheseMinions => {
                selection.expected.clone_from(&selection.certain);
                job.extend(map! { "tgt" => selection.certain.clone(), "tgt_type" => "list" });
            }
        }
        let roll_call = publish::requests("", &ping())?;
        if purpose == Some("roll_call") {
            submission.calls = &roll_call;
            job.retain(|key, _| matches!(key.as_str(), Some("tgt" | "tgt_type" | "delimiter")));
            job.extend(ping());
        }
        job.entry("tgt_type".into()).or_insert_with(|| "glob".into());
        job.insert("user".into(), (&caller.name).into());
        let started =
            (!selection.expected.is_empty()).then(|| self.publish(job, &selection, Some(&submission))).transpose()?;
        Ok((caller.name, selection, started))
    }
}

fn ping() -> Map {
    map! { "fun" => "test.ping", "arg" => Value::List(Vec::new()) }
}

fn holds_bytes(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(holds_bytes),
        Value::Map(map) => map.iter().any(|(key, value)| holds_bytes(key) || holds_bytes(value)),
        other => matches!(other, Value::Bytes(_)),
    }
}
