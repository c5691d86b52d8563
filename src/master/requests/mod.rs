//! What arrives on the request port. Below [`verify`], a minion's id is always that of its [`SignedIn`].

mod events;
mod files;
mod peers;
mod syndics;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::OwnedSemaphorePermit;

use super::replay::Freshness;
use super::sessions::SignedIn;
use super::{Master, lock};
use crate::base::secrets::IN_PILLAR;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{MineRequest, PillarRequest};
use crate::master::bus::Event;
use crate::pki::State;
use crate::transport::serve::{self, Incoming, Offer, Opened, Sealed};

type Handler = fn(&Master, &SignedIn, Map) -> Result<Value>;

#[derive(Clone, Copy)]
enum Work {
    /// It changes something, so it must not be a replay.
    Change(Handler),
    /// The same, and it may wait for other minions.
    Runner(Handler),
    /// It only reads, and may take long.
    Read(Handler),
    Pillar,
}

/// Every command that a minion has.
fn work_for(command: &str) -> Work {
    match command {
        "_pillar" => Work::Pillar,
        "natron_claim" => Work::Change(syndics::claim),
        "_syndic_return" => Work::Change(syndics::take_returns),
        "_return" => Work::Change(|master, minion, load| {
            minion.is_minion.store(true, Ordering::Relaxed);
            master.take_return(&minion.id, None, load).map(|kept| if kept { Value::Null } else { false.into() })
        }),
        "_minion_event" => Work::Change(|master, minion, load| match syndics::is_speaking(master, minion, &load) {
            true => syndics::fire(master, minion, load),
            false => events::fire(master, minion, load),
        }),
        "_file_recv" => Work::Change(files::receive),
        "minion_pub" => Work::Change(peers::publish),
        "minion_runner" => Work::Runner(peers::run),
        "pub_ret" => Work::Read(peers::returns),
        "revoke_auth" => Work::Change(revoke),
        "_mine" => Work::Change(|master, minion, mut load| {
            let Some(Value::Map(data)) = load.swap_remove("data") else { return Ok(false.into()) };
            change_mine(
                master,
                minion,
                MineRequest::Store { data, clear: load.get("clear").is_some_and(Value::is_truthy) },
            )
        }),
        "_mine_delete" => Work::Change(|master, minion, load| {
            change_mine(master, minion, MineRequest::Delete { function: text(&load, "fun").unwrap_or_default() })
        }),
        "_mine_flush" => Work::Change(|master, minion, _| change_mine(master, minion, MineRequest::Flush)),
        "_mine_get" => {
            Work::Read(|master, minion, load| master.sources.read_mine(Some(&minion.id), &load).map(Into::into))
        }
        "_master_opts" => Work::Read(|master, _, _| master.sources.state_settings().map(Into::into)),
        "_master_tops" | "_ext_nodes" => Work::Read(|master, minion, load| {
            let grains = load.get("opts").and_then(|opts| opts.get("grains")?.as_map()).cloned().unwrap_or_default();
            master.sources.tops(&minion.id, grains).map(Into::into)
        }),
        "_register_resources" => {
            Work::Read(|_, _, load| Ok((!load.get("resources").is_some_and(Value::is_truthy)).into()))
        }
        "_file_envs" => Work::Read(|master, _, _| master.sources.environments().map(Into::into)),
        "_file_list" => Work::Read(files::file_list),
        "_dir_list" => Work::Read(files::folder_list),
        "_file_list_emptydirs" => Work::Read(files::empty_folder_list),
        "_symlink_list" => Work::Read(files::link_list),
        "_file_hash" => Work::Read(files::hash),
        "_file_hash_and_stat" => Work::Read(files::hash_and_stat),
        "_file_find" => Work::Read(files::find),
        "_serve_file" => Work::Read(files::chunk),
        _ => Work::Read(|master, minion, load| {
            let command = text(&load, "cmd").unwrap_or_default();
            master
                .warnings
                .note(format_args!("{} asked for {command:.80}, which this master does not offer", minion.id));
            Ok(Map::new().into())
        }),
    }
}

/// The other end of a connection.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: IpAddr,
    /// It is on the master's own machine.
    pub is_local: bool,
    /// Of the transport by which it came.
    pub publish_port: u16,
}

pub struct Reply {
    pub bytes: Vec<u8>,
    /// Kept until it has been sent.
    _shares: Vec<OwnedSemaphorePermit>,
}

impl From<Vec<u8>> for Reply {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, _shares: Vec::new() }
    }
}

enum Next {
    Reply(Vec<u8>),
    /// With whether its id has an accepted key.
    SignIn(Box<Offer>, bool),
    Command(Map),
    Change(Arc<SignedIn>, Opened),
    Slow(Arc<SignedIn>, Opened),
}

/// `room` is the message's share of memory.
pub async fn answer(master: &Arc<Master>, bytes: Vec<u8>, room: Option<OwnedSemaphorePermit>, remote: Remote) -> Reply {
    let Remote { address, publish_port, .. } = remote;
    let (first, then) = (master.clone(), master.clone());
    let work = async {
        let (next, room) = master.pools.quick.run(move || Ok((begin(&first, bytes, remote)?, room))).await?;
        match next {
            Next::Reply(bytes) => Ok(bytes.into()),
            Next::SignIn(offer, is_known) => {
                let pool = if is_known { &master.pools.sign_ins } else { &master.pools.strangers };
                pool.run(move || then.sign_in(&offer, address, publish_port)).await.map(Into::into)
            }
            Next::Command(load) => {
                master.pools.jobs.run(move || Ok(serve::bare(then.answer_command(load)).into())).await
            }
            Next::Change(minion, request) => {
                let work = move || {
                    let (_room, load) = (room, request.load()?);
                    carry_out(&then, &minion, &request, load)
                };
                master.pools.changes.run(work).await.map(Into::into)
            }
            Next::Slow(minion, request) => {
                let mut shares = Vec::from_iter(minion.turns.clone().acquire_owned().await);
                let pool = match work_for(&request.command) {
                    Work::Pillar => &master.pools.pillar,
                    Work::Runner(_) => &master.pools.runners,
                    _ => {
                        shares.extend(master.pools.file_replies.clone().acquire_owned().await);
                        &master.pools.files
                    }
                };
                let work = move || {
                    let (_room, load) = (room, request.load()?);
                    Ok(Reply { bytes: carry_out(&then, &minion, &request, load)?, _shares: shares })
                };
                pool.run(work).await
            }
        }
    };
    work.await.unwrap_or_else(|error: Error| {
        master.warnings.note(format_args!("A request from {address} failed: {error}"));
        serve::failure().into()
    })
}

fn begin(master: &Master, bytes: Vec<u8>, Remote { address, is_local, .. }: Remote) -> Result<Next> {
    let refuse = |error: Error| {
        master.warnings.note(format_args!("Refused a request from {address}: {error}"));
        Next::Reply(serve::bad_load())
    };
    let incoming = serve::read(&bytes, is_local);
    drop(bytes);
    let sealed = match incoming {
        Ok(Incoming::Ping) => return Ok(Next::Reply(serve::pong())),
        Ok(Incoming::Unsuited(word)) => return Ok(Next::Reply(serve::unsuited(word))),
        Ok(Incoming::SignIn(offer)) => {
            let is_known = master.keys.minions.store.has(State::Accepted, &offer.id);
            return Ok(Next::SignIn(offer, is_known));
        }
        Ok(Incoming::Command(load)) => {
            return Ok(match master.salt_commands.refusal(&load) {
                Some(refusal) => Next::Reply(serve::bare(refusal)),
                None => Next::Command(load),
            });
        }
        Ok(Incoming::Sealed(sealed)) => sealed,
        Err(error) => return Ok(refuse(error)),
    };
    // Every minion gets here after a restart, so it is no cause for a warning.
    let Some(minion) = master.signed_in(&sealed.id)? else {
        log::debug!("{} at {address} has to sign in", sealed.id);
        return Ok(Next::Reply(serve::bad_load()));
    };
    let request = match verify(master, &minion, sealed) {
        Ok(verified) => verified,
        Err(error) => return Ok(refuse(error.at(format_args!("as {}", minion.id)))),
    };
    log::debug!("{} asks for {}", minion.id, request.command);
    *lock(&minion.address) = address;
    Ok(match work_for(&request.command) {
        Work::Change(_) => Next::Change(minion, request),
        _ => Next::Slow(minion, request),
    })
}

fn verify(master: &Master, minion: &SignedIn, sealed: Sealed) -> Result<Opened> {
    // Parsed, it may take far more memory than its share, so it does not wait in that form.
    let (request, _) = sealed.open(&minion.session_key)?;
    if !minion.owns_token(&request.token) {
        return Err(Error::protocol("its token is not that minion's"));
    }
    let (ttl, age) =
        (master.config.request_ttl.as_secs(), jiff::Timestamp::now().as_second().saturating_sub(request.time));
    if ttl > 0 && u64::try_from(age).is_ok_and(|age| age > ttl) {
        return Err(Error::protocol(format!("it is {age} s old")).hint("see `request_server_ttl`, and the two clocks"));
    }
    if let Work::Change(_) | Work::Runner(_) = work_for(&request.command) {
        match lock(&minion.recent).note(request.time, &request.nonce) {
            Freshness::New => {}
            Freshness::Seen => return Err(Error::protocol("it is a replay")),
            Freshness::TooOld => {
                // If its clock was set back, a new session key lets it go on.
                minion.retire();
                return Err(Error::protocol("it is older than that minion's earlier requests"));
            }
        }
    }
    Ok(request)
}

fn carry_out(master: &Master, minion: &SignedIn, request: &Opened, load: Value) -> Result<Vec<u8>> {
    let Value::Map(mut load) = load else { return Ok(serve::bad_load()) };
    if matches!(&*request.command, "_return" | "_syndic_return")
        && !has_signature_enough(master, minion, request, &mut load)
    {
        return request.reply(false.into(), &minion.session_key);
    }
    load.retain(|key, _| !matches!(key.as_str(), Some("tok" | "nonce" | "ts")));
    load.insert("id".into(), (&minion.id).into());
    let reply = match work_for(&request.command) {
        Work::Change(handle) => {
            handle(master, minion, load).and_then(|value| request.reply(value, &minion.session_key))
        }
        // It may have waited long for its turn.
        _ if !master.confirm(minion)? => Ok(serve::bad_load()),
        Work::Read(handle) | Work::Runner(handle) => {
            handle(master, minion, load).and_then(|value| request.reply(value, &minion.session_key))
        }
        Work::Pillar => pillar(master, &minion.id, load).and_then(|pillar| {
            request.reply_with_pillar(pillar, (&minion.key, &minion.session_key), &master.keys.private)
        }),
    };
    reply.map_err(|error| error.at(format_args!("{}: {}", minion.id, request.command)))
}

/// `require_minion_sign_messages` and `drop_messages_signature_fail`
fn has_signature_enough(master: &Master, minion: &SignedIn, request: &Opened, load: &mut Map) -> bool {
    let (is_dropped, fault) = match request.verify_signature(load, &minion.key) {
        Some(true) => return true,
        None if !master.config.requires_signed_returns => return true,
        None => (true, "is not signed, though `require_minion_sign_messages` is set"),
        Some(false) => (master.config.drops_wrongly_signed_returns, "has a wrong signature"),
    };
    let outcome = if is_dropped { "it is dropped" } else { "`drop_messages_signature_fail` would drop it" };
    master.warnings.note(format_args!("A return of {} {fault}; {outcome}", minion.id));
    !is_dropped
}

fn text(load: &Map, key: &str) -> Option<String> {
    load.get(key).filter(|value| !value.is_null()).map(Value::to_string)
}

fn pillar(master: &Master, id: &str, mut load: Map) -> Result<Map> {
    if load.get("ext").is_some_and(Value::is_truthy) {
        return Ok(map! { "_errors" => vec!["This master compiles no external pillar on a minion's demand."] });
    }
    let mut take = |key: &str| if let Some(Value::Map(map)) = load.swap_remove(key) { map } else { Map::new() };
    let (grains, overrides) = (take("grains").with("id", id.into()), take("pillar_override"));
    let (saltenv, pillarenv) = (text(&load, "saltenv"), text(&load, "pillarenv"));
    let is_its_own = overrides.is_empty();
    let request = PillarRequest { grains: grains.clone(), saltenv, pillarenv, overrides, may_be_held: false };
    let mut pillar = master.sources.pillar(id, request)?;
    // Only natron's minion asks for the list, and takes it out again.
    let decrypted = pillar.get(IN_PILLAR).filter(|_| load.contains_key(IN_PILLAR)).cloned();
    let masked = master.masking.note_pillar(id, &mut pillar);
    if is_its_own {
        master.sources.data.hold_pillar(id, &pillar, &masked);
    }
    pillar.extend(decrypted.map(|list| (IN_PILLAR.into(), list)));
    match is_its_own.then(|| master.sources.data.store(id, grains, masked)) {
        Some(Ok(true)) if master.config.announces_refreshes => {
            master.bus.fire(Event::new(format!("minion/refresh/{id}"), map! { "Minion data cache refresh" => id }));
        }
        Some(Err(error)) => master.warnings.note(format_args!("Targets may miss {id}: {error}")),
        _ => {}
    }
    Ok(pillar)
}

fn change_mine(master: &Master, minion: &SignedIn, change: MineRequest) -> Result<Value> {
    master.sources.change_mine(&minion.id, change).map(|()| true.into())
}

/// `saltutil.revoke_auth`
fn revoke(master: &Master, minion: &SignedIn, load: Map) -> Result<Value> {
    if !master.config.allows_revocation {
        master.warnings.note(format_args!("{} may not revoke its key; see `allow_minion_key_revoke`", minion.id));
        return Ok(false.into());
    }
    master.keys.minions.store.remove(State::Accepted, &minion.id)?;
    master.confirm(minion)?;
    if !load.get("preserve_minion_cache").is_some_and(Value::is_truthy) {
        master.keys.minions.forget(&minion.id)?;
    }
    master.bus.fire(Event::new("salt/key", map! { "result" => true, "act" => "delete", "id" => &minion.id }));
    Ok(true.into())
}

/// Without the pools, which would hide a panic. `None` for a request that failed.
#[cfg(test)]
pub fn answer_now(master: &Master, bytes: Vec<u8>, remote: Remote) -> Option<Vec<u8>> {
    match begin(master, bytes, remote).ok()? {
        Next::Reply(reply) => Some(reply),
        Next::SignIn(..) | Next::Command(_) => None,
        Next::Change(minion, request) | Next::Slow(minion, request) => {
            carry_out(master, &minion, &request, request.load().ok()?).ok()
        }
    }
}
