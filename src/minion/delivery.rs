//! Brings returns to the masters, and tries for as long as that takes.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::timeout;

use super::client::MasterClient;
use super::clock::jittered;
use super::config::Backoff;
use super::state::Minion;
use super::{files, outbox, returns};
use crate::base::daemon::release_memory;
use crate::base::{Context, Error, ErrorKind, Map, Result, Value};
use crate::host::Observer;
use crate::host::jobs::JobRecord;

const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(120) };
const NEVER_STARTED: &str = "The job was not run: the minion stopped while it waited for `process_count_max`";
/// Starts delivering what is new in the outbox.
pub fn collect(minion: &Rc<Minion>) {
    for (jid, _) in outbox::list(&minion.config.cache_dir) {
        start(minion, jid, None);
    }
}

/// Delivers a return that the daemon itself has made.
pub fn post(minion: &Rc<Minion>, jid: &str, master: &str, load: Map) {
    match outbox::encode(master, load) {
        Ok(encoded) if outbox::store(&minion.config.cache_dir, jid, &encoded).is_ok() => {
            start(minion, jid.into(), None)
        }
        Ok(encoded) => carry(minion, jid.into(), encoded),
        Err(error) => log::error!("Job {jid}: {error}"),
    }
}

/// Delivers a return for which the disk had no room, or that shows a secret.
pub fn carry(minion: &Rc<Minion>, jid: String, encoded: Vec<u8>) {
    if minion.delivery.known.borrow().len() >= 2 * outbox::MAX_RETURNS {
        return log::error!("Dropped the return of job {jid}: it cannot be written, and too many are waiting");
    }
    start(minion, jid, Some(encoded));
}

/// Gives a return to each job whose process died unseen, as in a reboot.
pub fn report_abandoned_jobs(minion: &Rc<Minion>) {
    let config = &minion.config;
    for JobRecord { jid, master, load, pid } in Observer.abandoned_jobs(&config.cache_dir) {
        if minion.children.borrow().contains(&jid) {
            continue;
        }
        if !files::outbox(&config.cache_dir).join(&jid).exists() {
            let failure = match pid {
                JobRecord::WAITING => returns::of_error(&Error::execution(NEVER_STARTED)),
                _ => returns::cut_short(None),
            };
            log::warn!("Job {jid}: {}", failure.value);
            post(minion, &jid, &master, returns::for_whole_job(&load, &failure, config.multifunc_ordered));
        }
        JobRecord::remove(&config.cache_dir, &jid);
    }
}

fn start(minion: &Rc<Minion>, jid: String, unsaved: Option<Vec<u8>>) {
    if !minion.delivery.known.borrow_mut().insert(jid.clone()) {
        return;
    }
    let minion = minion.clone();
    spawn_local(async move {
        match deliver(&minion, &jid, unsaved).await {
            Ok(()) => drop(minion.delivery.known.borrow_mut().remove(&jid)),
            Err(error) => log::error!("The return of job {jid} stays in the outbox: {error}"),
        }
        release_memory();
    });
}

/// A return that the master can never take becomes a failure that says so.
pub async fn send(mut client: MasterClient<'_>, load: &Map) -> Result<Value> {
    match client.ask("_return", || load.clone()).await {
        Err(error) if error.kind == ErrorKind::OutputTooLarge => {
            client.ask("_return", || returns::in_place_of_oversized(load)).await
        }
        reply => reply,
    }
}

/// While it waits, it holds nothing of a return that is on disk.
async fn deliver(minion: &Minion, jid: &str, unsaved: Option<Vec<u8>>) -> Result<()> {
    let file = files::outbox(&minion.config.cache_dir).join(jid);
    let read = || match &unsaved {
        Some(encoded) => outbox::decode(encoded).map(Some),
        None => Observer.read(&file)?.map(|encoded| outbox::decode(&encoded)).transpose(),
    };
    for failures in 0.. {
        let turn = minion.delivery.sending.acquire().await;
        // It is gone if it had to make way for newer ones.
        let Some((master, load)) = read()? else { break };
        if load.get("return_job") == Some(&false.into()) {
            break;
        }
        let link = minion.masters.link_now(&master);
        if let Some(link) = &link {
            match send(MasterClient::new(minion, link), &load).await {
                Ok(reply) => {
                    if reply == Value::Bool(false) {
                        log::error!("The {} has dropped the return of job {jid}; its log says why", link.place);
                    }
                    break;
                }
                Err(error) => log::warn!("The return of job {jid} is kept for later: {error}"),
            }
        }
        drop((turn, load));
        if failures == 0 {
            outbox::make_durable(&file);
            release_memory();
        }
        if link.is_some() {
            let _ = timeout(jittered(RETRY.after(failures)), minion.masters.changed()).await;
        }
        minion.masters.link_for(&master).await;
    }
    match std::fs::remove_file(&file) {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound && unsaved.is_none() => {
            Err(cause).context(|| format!("cannot remove {}", file.display()))
        }
        _ => Ok(()),
    }
}
