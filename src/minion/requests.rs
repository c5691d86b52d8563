//! Turns what the daemon and its jobs need into Salt's requests.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::daemon::Minion;
use super::desk::Caller;
use super::grains;
use super::link::Talk;
use crate::engine::Refresh;
use crate::thin::protocol::{FromThin, ToThin};
use crate::value::{Error, ErrorKind, Map, Result, Value, map};
use crate::wire::{as_bytes, request};

/// How long a job's request waits for a lost master.
const PATIENCE: Duration = Duration::from_secs(60);

/// Answers one request of a job that came from `master`.
pub async fn answer(minion: &Minion, master: &str, request: FromThin, caller: &mut Caller) -> Result<()> {
    match request {
        FromThin::Fetch { saltenv, path } => {
            let found = fetch(minion, master, &saltenv, &path, caller).await;
            caller.send(ToThin::Fetched { found: found.map_err(|error| error.at(format_args!("salt://{path}"))) }).await
        }
        FromThin::Refresh { what } => {
            caller.send(ToThin::Refreshed { failure: refresh(minion, what).await.err() }).await
        }
        FromThin::Log { level, message } => {
            log::log!(level.parse().unwrap_or(log::Level::Error), "{message}");
            Ok(())
        }
        FromThin::Done { .. } => Err(Error::protocol("a job's result belongs in the outbox")),
    }
}

async fn fetch(minion: &Minion, master: &str, saltenv: &str, path: &str, caller: &mut Caller) -> Result<bool> {
    let link = tokio::time::timeout(PATIENCE, minion.masters.link_for(master)).await;
    let link = link.map_err(|_| Error::new(ErrorKind::Unreachable, format!("the master {master} is not connected")))?;
    let mut talk = Talk::new(minion, &link);
    let (mut offset, mut chunks, mut hash) = (0, 0, Sha256::new());
    loop {
        let reply = talk.ask("_serve_file", || map! { "path" => path, "saltenv" => saltenv, "loc" => offset }).await?;
        let data = reply.get("data").and_then(as_bytes);
        let data =
            data.ok_or_else(|| Error::protocol("the master could not serve the file").hint("its log says why"))?;
        if !reply.get("dest").is_some_and(Value::is_truthy) {
            return if chunks == 0 { Ok(false) } else { Err(changed()) };
        }
        if data.is_empty() {
            break;
        }
        (offset, chunks) = (offset + data.len(), chunks + 1);
        hash.update(data);
        caller.send(ToThin::Chunk { bytes: data.to_vec() }).await?;
    }
    // The master opens the file anew for each chunk, so two of them could come from different versions.
    if chunks > 1 {
        let reply = talk.ask("_file_hash", || map! { "path" => path, "saltenv" => saltenv }).await?;
        let field = |name| reply.get(name).and_then(Value::as_str);
        if field("hash_type") == Some("sha256") && field("hsum") != Some(&hex::encode(hash.finalize())) {
            return Err(changed());
        }
    }
    Ok(true)
}

fn changed() -> Error {
    Error::execution("the file changed on the master while it was being fetched")
}

async fn refresh(minion: &Minion, what: Refresh) -> Result<()> {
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
    let load = || {
        map! {
            "grains" => grains.values().clone(), "saltenv" => config.saltenv.as_ref(),
            "pillarenv" => config.pillarenv.as_ref(), "pillar_override" => Map::new(),
            "extra_minion_data" => Map::new(), "clean_cache" => clean_cache, "ver" => "2",
        }
    };
    let Value::Map(pillar) = talk.ask(request::PILLAR, load).await? else {
        return Err(Error::protocol("the pillar is not a map").at(&talk.link.place));
    };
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
