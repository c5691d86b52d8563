//! Turns what the daemon and its jobs need into Salt's requests.

use std::time::Duration;

use super::client::MasterClient;
use super::job_calls::Caller;
use super::state::Minion;
use super::{grains, served};
use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::{PillarRequest, Refresh};
use crate::thin::protocol::{FromThin, ToThin};

/// How long a job's request waits for a lost master.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Answers one request of a job that came from `master`.
pub async fn answer(minion: &Minion, master: &str, request: FromThin, caller: &mut Caller) -> Result<()> {
    let request = match request {
        FromThin::Refresh { what } => {
            return caller.send(ToThin::Refreshed { failure: refresh(minion, what).await.err() }).await;
        }
        FromThin::Log { level, message } => {
            log::log!(level.parse().unwrap_or(log::Level::Error), "{message}");
            return Ok(());
        }
        for_master => for_master,
    };
    let link = tokio::time::timeout(TIMEOUT, minion.masters.link_for(master)).await;
    let link = link.map_err(|_| Error::new(ErrorKind::Unreachable, format!("the master {master} is not connected")));
    let client = link.as_ref().map(|link| MasterClient::new(minion, link)).map_err(Error::clone);
    let reply = match request {
        FromThin::Fetch { saltenv, path } => {
            let found = async { served::fetch(&mut client?, &saltenv, &path, Some(caller)).await }.await;
            let found = found.map(|found| found.is_some());
            ToThin::Fetched { found: found.map_err(|error| error.at(format_args!("salt://{path}"))) }
        }
        FromThin::Gather { wanted } => {
            ToThin::Gathered { bundle: async { served::gather(&mut client?, wanted).await }.await }
        }
        FromThin::Pillar { request } => ToThin::Table { table: async { pillar(&mut client?, request).await }.await },
        FromThin::Settings => ToThin::Table { table: async { served::settings(&mut client?).await }.await },
        FromThin::Tops => ToThin::Table { table: async { served::tops(&mut client?).await }.await },
        FromThin::Mine { request } => {
            ToThin::Mined { answer: async { served::mine(&mut client?, request).await }.await }
        }
        FromThin::Peer { request } => {
            ToThin::PeerAnswered { answer: async { served::ask_peer(&mut client?, request).await }.await }
        }
        FromThin::Upload { piece } => {
            ToThin::Uploaded { failure: async { served::upload(&mut client?, piece).await }.await.err() }
        }
        // In a batch, an event's data is not wrapped.
        FromThin::Event { tag, data } if tag.starts_with("salt/beacon/") => {
            return fire(&mut client?, "", &map! { "events" => vec![map! { "tag" => tag, "data" => data }] }).await;
        }
        FromThin::Event { tag, data } => return fire(&mut client?, &tag, &map! { "data" => data }).await,
        _ => return Err(Error::protocol("a job's result belongs in the outbox")),
    };
    caller.send(reply).await
}

async fn pillar(client: &mut MasterClient<'_>, request: PillarRequest) -> Result<Map> {
    let Minion { config, .. } = client.minion;
    let is_usual = request.overrides.is_empty() && request.pillarenv == config.pillarenv;
    if request.may_be_held && is_usual {
        return Ok(client.link.pillar.borrow().clone());
    }
    served::pillar(client, &request, false).await
}

pub async fn refresh(minion: &Minion, what: Refresh) -> Result<()> {
    if what.grains {
        grains::refresh(minion).await?;
    }
    let mut outcome = Ok(());
    for link in minion.masters.connected().iter().filter(|_| what.pillar) {
        outcome = outcome.and(refresh_pillar(&mut MasterClient::new(minion, link), what.clean_cache).await);
    }
    outcome
}

/// This is also how a master learns our grains, which it needs to know whom a target means.
pub async fn refresh_pillar(client: &mut MasterClient<'_>, clean_cache: bool) -> Result<()> {
    let Minion { config, grains, .. } = client.minion;
    let (grains, saltenv, pillarenv) = (grains.values().clone(), config.saltenv.clone(), config.pillarenv.clone());
    let request = PillarRequest { grains, saltenv, pillarenv, ..PillarRequest::default() };
    let pillar = served::pillar(client, &request, clean_cache).await?;
    if pillar.contains_key("_errors") {
        log::warn!("The {} could not compile all of the pillar; its log says why", client.link.place);
    }
    client.link.pillar.replace(pillar);
    client.minion.tables.changed.notify_waiters();
    Ok(())
}

pub async fn announce_start(client: &mut MasterClient<'_>) -> Result<()> {
    announce_as(client, "Minion", &format!("salt/minion/{}/start", client.minion.credentials.id)).await
}

pub async fn announce_as(client: &mut MasterClient<'_>, role: &str, tag: &str) -> Result<()> {
    let Minion { config, credentials, grains, .. } = client.minion;
    let now = jiff::ZonedDateTime::now().strftime("%a %b %e %H:%M:%S %Y");
    let mut event = map! { "data" => format!("{role} {} started at {now}", credentials.id) };
    if !config.start_event_grains.is_empty() {
        event.insert("grains".into(), grains.only(&config.start_event_grains).into());
    }
    if config.legacy_start_event {
        fire(client, &format!("{}_start", role.to_lowercase()), &event).await?;
    }
    fire(client, tag, &event).await
}

pub async fn fire(client: &mut MasterClient<'_>, tag: &str, event: &Map) -> Result<()> {
    let load = || event.clone().into_iter().chain(map! { "tag" => tag, "pretag" => Value::Null }).collect();
    client.ask("_minion_event", load).await.map(drop)
}
