//! A minion's duty: from a job to its process.

use std::convert::Infallible;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::rc::Rc;

use tokio::task::spawn_local;

use super::client::MasterClient;
use super::duty::Duty;
use super::link::Link;
use super::state::Minion;
use super::worker::{self, Job, Order};
use super::{delivery, job_socket, periodic, requests, returns};
use crate::base::daemon::release_memory;
use crate::base::target::{Kind, KnownGrains, Options, Target};
use crate::base::{Context, Error, Map, Result, Value, job, map};
use crate::engine::Notes;
use crate::host::jobs::JobRecord;
use crate::transport::publish::{self, Publish};

pub struct RunJobs;

impl Duty for RunJobs {
    fn topic(&self, minion: &Minion) -> String {
        publish::topic_of(&minion.credentials.id)
    }

    async fn introduce(&self, client: &mut MasterClient<'_>) -> Result<()> {
        requests::refresh_pillar(client, false).await?;
        requests::announce_start(client).await
    }

    async fn take(&self, minion: &Rc<Minion>, link: &Rc<Link>, job: Publish) -> Result<()> {
        minion.is_ready.wait().await;
        if !is_meant(minion, link, &job.load)? {
            return Ok(());
        }
        let functions: Vec<_> =
            publish::requests(&job.jid, &job.load)?.into_iter().map(|request| request.function).collect();
        job_socket::restore(minion);
        if !minion.seen.borrow_mut().start(&job.jid) || !minion.children.borrow_mut().insert(job.jid.clone()) {
            log::info!("Job {} has run already", job.jid);
            return Ok(());
        }
        let user = job.load.get("user").map(Value::to_string).unwrap_or_default();
        log::info!("Job {} of the user {user} runs {}", job.jid, functions.join(", "));
        if job.load.get("start_event").is_some_and(Value::is_truthy) {
            spawn_local(announce(minion.clone(), link.clone(), job.jid.clone(), job.load.clone()));
        }
        let blocked = functions.into_iter().filter(|function| is_blacked_out(minion, link, function)).collect();
        spawn_local(run(minion.clone(), link.place.name.clone(), job.jid, job.load, blocked));
        Ok(())
    }

    async fn while_connected(&self, minion: &Rc<Minion>, link: &Link) -> Infallible {
        tokio::select! {
            never = periodic::keep_mine_updated(minion, link) => never,
            never = periodic::keep_beacons_running(minion, link) => never,
        }
    }
}

/// `startup_states`: once in the daemon's life, when it has its first master.
pub async fn run_startup_states(minion: Rc<Minion>) {
    let Some(load) = minion.config.startup_job.clone() else { return };
    let (link, jid, function) = (minion.masters.link_for("").await, job::new_jid(), load["fun"].to_string());
    log::info!("Job {jid} runs {function}, for `startup_states`");
    minion.children.borrow_mut().insert(jid.clone());
    // With this jid in its return, the master files it as a job of its own.
    run_own(minion, link, jid, load.with("jid", "req".into())).await;
}

/// A job that no master has published, and that is among the `children` already.
pub async fn run_own(minion: Rc<Minion>, link: Rc<Link>, jid: String, load: Map) {
    let function = load["fun"].to_string();
    let blocked = Vec::from_iter(is_blacked_out(&minion, &link, &function).then_some(function));
    run(minion, link.place.name.clone(), jid, load, blocked).await;
}

fn is_meant(minion: &Minion, link: &Link, load: &Map) -> Result<bool> {
    let text = |key| load.get(key).and_then(Value::as_str);
    let kind = Kind::from_name(text("tgt_type").unwrap_or("glob"))?;
    let id = &minion.credentials.id;
    let expression = match load.get("tgt") {
        Some(Value::List(ids)) if kind == Kind::List => return Ok(ids.iter().any(|named| named.to_string() == *id)),
        Some(Value::List(words)) if kind == Kind::Compound => {
            words.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
        }
        Some(Value::Str(expression)) => expression.clone(),
        _ => return Err(Error::protocol("it has no valid target")),
    };
    let options = Options {
        delimiter: text("delimiter").unwrap_or(":").into(),
        nodegroups: minion.config.nodegroups.clone(),
        ..Options::default()
    };
    let (grains, nothing) = (minion.grains.values(), Map::new());
    // A proxy whose device is down has only placeholders.
    let grains = match grains.contains_key("_errors") {
        true => KnownGrains { values: &nothing, complete: false },
        false => KnownGrains { values: &grains, complete: minion.grains.is_complete() },
    };
    let pillar = link.pillar.borrow();
    // Under `not`, a key that is only missing because of an error would match.
    let pillar = KnownGrains { values: &pillar, complete: !pillar.contains_key("_errors") };
    Ok(Target::parse(&expression, kind, &options)?.matches_with_pillar(id, &grains, &pillar)? == Some(true))
}

fn is_blacked_out(minion: &Minion, link: &Link, function: &str) -> bool {
    let forbids = |data: &Map| {
        let allowed = data.get("minion_blackout_whitelist").and_then(Value::as_list).unwrap_or_default();
        data.get("minion_blackout").is_some_and(Value::is_truthy) && !allowed.contains(&function.into())
    };
    function != "saltutil.refresh_pillar" && (forbids(&link.pillar.borrow()) || forbids(&minion.grains.values()))
}

async fn announce(minion: Rc<Minion>, link: Rc<Link>, jid: String, mut load: Map) {
    let id = &minion.credentials.id;
    load.retain(|key, _| {
        ["jid", "fun", "tgt", "tgt_type", "user", "master_id", "metadata"].map(Some).contains(&key.as_str())
    });
    load.insert("id".into(), id.into());
    let (tag, event) = (format!("salt/job/{jid}/start/{id}"), map! { "data" => load });
    if let Err(error) = requests::fire(&mut MasterClient::new(&minion, &link), &tag, &event).await {
        log::warn!("Could not announce the start of job {jid}: {error}");
    }
}

/// A process that ends well has left its return; for any other, the daemon makes one.
async fn run(minion: Rc<Minion>, master: String, jid: String, load: Map, blocked: Vec<String>) {
    minion.is_ready.wait().await;
    let turn = minion.queue.wait(&minion.config.cache_dir, &jid, &master, &load).await;
    let mut identity = minion.identity.borrow().clone();
    identity.opts.insert("__cli".into(), format!("salt-{}", minion.role.name()).into());
    identity.opts.entry("file_client".into()).or_insert_with(|| "remote".into());
    identity.opts.insert("master".into(), master.as_str().into());
    identity.published = Some(load.clone().with("jid", jid.as_str().into()));
    identity.policy.read_only = load.contains_key(publish::READ_ONLY);
    identity.policy.marks_drift = load.contains_key(publish::MARKS_DRIFT);
    identity.policy.streams_output = load.contains_key(publish::STREAMS);
    identity.policy.notes = Notes::named(load.get(publish::NOTES).and_then(Value::as_str));
    let (is_ordered, log_level) = (minion.config.multifunc_ordered, log::max_level().to_string());
    let job =
        Job { jid: jid.clone(), identity, master: master.clone(), load: load.clone(), blocked, is_ordered, log_level };
    let ending = async {
        turn.as_ref().map_err(Error::clone)?;
        let mut process = worker::start(Order::Job { job }, Stdio::null()).await?;
        process.wait().await.context(|| "cannot wait for the job's process")
    };
    let ending = ending.await;
    job_socket::restore(&minion);
    let failure = match ending {
        Ok(status) if status.success() => None,
        Ok(status) => Some(returns::cut_short(status.code().or(status.signal().map(|signal| 128 + signal)))),
        Err(error) => Some(returns::of_error(&error)),
    };
    if let Some(failure) = failure {
        log::warn!("Job {jid}: {}", failure.value);
        delivery::post(&minion, &jid, &master, returns::for_whole_job(&load, &failure, is_ordered));
        JobRecord::remove(&minion.config.cache_dir, &jid);
    }
    drop(turn);
    minion.children.borrow_mut().remove(&jid);
    // This job may have killed one that an earlier daemon started.
    delivery::report_abandoned_jobs(&minion);
    delivery::collect(&minion);
    drop(load);
    release_memory();
}
