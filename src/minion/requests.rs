//! Turns what the daemon and its jobs need into Salt's requests.

use std::time::Duration;

use super::daemon::Minion;
use super::desk::Caller;
use super::link::Talk;
use super::{grains, served};
use crate::engine::{PillarRequest, Refresh};
use crate::thin::protocol::{FromThin, ToThin};
use crate::value::{Error, ErrorKind, Map, Result, Value, map};

/// How long a job's request waits for a lost master.
const PATIENCE: Duration = Duration::from_secs(60);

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
    let link = tokio::time::timeout(PATIENCE, minion.masters.link_for(master)).await;
    let link = link.map_err(|_| Error::new(ErrorKind::Unreachable, format!("the master {master} is not connected")));
    let talk = link.as_ref().map(|link| Talk::new(minion, link)).map_err(Error::clone);
    let reply = match request {
        FromThin::Fetch { saltenv, path } => {
            let found = async { served::fetch(&mut talk?, &saltenv, &path, Some(caller)).await }.await;
            let found = found.map(|found| found.is_some());
            ToThin::Fetched { found: found.map_err(|error| error.at(format_args!("salt://{path}"))) }
        }
        FromThin::Gather { wanted } => {
            ToThin::Gathered { bundle: async { served::gather(&mut talk?, wanted).await }.await }
        }
        FromThin::Pillar { request } => ToThin::Table { table: async { pillar(&mut talk?, request).await }.await },
        FromThin::Settings => ToThin::Table { table: async { served::settings(&mut talk?).await }.await },
        FromThin::Mine { request } => ToThin::Mined { answer: async { served::mine(&mut talk?, request).await }.await },
        FromThin::Event { tag, data } => return fire(&mut talk?, &tag, &map! { "data" => data }).await,
        _ => return Err(Error::protocol("a job's result belongs in the outbox")),
    };
    caller.send(reply).await
}

async fn pillar(talk: &mut Talk<'_>, request: PillarRequest) -> Result<Map> {
    let Minion { config, .. } = talk.minion;
    let is_usual = request.overrides.is_empty() && request.pillarenv == config.pillarenv;
    if request.may_be_held && is_usual {
        return Ok(talk.link.pillar.borrow().clone());
    }
    served::pillar(talk, &request, false).await
}

pub async fn refresh(minion: &Minion, what: Refresh) -> Result<()> {
    if what.grains {
        grains::refresh(minion).await?;
    }
    let mut outcome = Ok(());
    for link in minion.masters.connected().iter().filter(|_| what.pillar) {
        outcome = outcome.and(refresh_pillar(&mut Talk::new(minion, link), what.clean_cache).await);
    }
    outcome
}

/// This is also how a master learns our grains, which it needs to know whom a target means.
pub async fn refresh_pillar(talk: &mut Talk<'_>, clean_cache: bool) -> Result<()> {
    let Minion { config, grains, .. } = talk.minion;
    let (grains, saltenv, pillarenv) = (grains.values().clone(), config.saltenv.clone(), config.pillarenv.clone());
    let request = PillarRequest { grains, saltenv, pillarenv, ..PillarRequest::default() };
    let pillar = served::pillar(talk, &request, clean_cache).await?;
    if pillar.contains_key("_errors") {
        log::warn!("The {} could not compile all of the pillar; its log says why", talk.link.place);
    }
    talk.link.pillar.replace(pillar);
    Ok(())
}

pub async fn announce_start(talk: &mut Talk<'_>) -> Result<()> {
    let Minion { config, credentials, grains, .. } = talk.minion;
    let now = jiff::ZonedDateTime::now().strftime("%a %b %e %H:%M:%S %Y");
    let mut event = map! { "data" => format!("Minion {} started at {now}", credentials.id) };
    if !config.start_event_grains.is_empty() {
        event.insert("grains".into(), grains.only(&config.start_event_grains).into());
    }
    if config.legacy_start_event {
        fire(talk, "minion_start", &event).await?;
    }
    fire(talk, &format!("salt/minion/{}/start", credentials.id), &event).await
}

pub async fn fire(talk: &mut Talk<'_>, tag: &str, event: &Map) -> Result<()> {
    let load = || event.clone().into_iter().chain(map! { "tag" => tag, "pretag" => Value::Null }).collect();
    talk.ask("_minion_event", load).await.map(drop)
}
