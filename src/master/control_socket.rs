//! The local socket on which jobs are submitted. The kernel says who is calling; [`super::client`] is the other end.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::acl::{self, Caller};
use super::client::{MAX_FRAME_BYTES, PROTOCOL, frame};
use super::external_auth::{Auth, Origin};
use super::order::{Ask, ExternalUser, Order, RunnerAnswer};
use super::runners::{Run, call_from_daemon};
use super::watch::{Heard, Watch};
use super::{Master, audit};
use crate::base::{Context, Error, Map, Result, Value, map, message, msgpack};
use crate::engine::orchestrator::MasterCall;
use crate::host::Observer;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Connections of other users than the master's owners.
const MOST_GUESTS: usize = 256;
/// For those who are in no `publisher_acl`, and so may be anyone on this machine.
const MAX_STRANGERS_BYTES: u32 = 1 << 20;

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
            master.warnings.note(format_args!("Turned the uid {uid} away: {MOST_GUESTS} users are connected"));
            continue;
        };
        let master = master.clone();
        tokio::spawn(async move {
            let _place = place;
            if let Err(error) = serve(&master, &mut stream, uid, is_owner).await {
                log::info!("A command of the uid {uid} failed: {error}");
                let error =
                    map! { "kind" => error.kind.name(), "message" => &error.message, "hint" => error.hint.as_ref() };
                let _ = timeout(READ_TIMEOUT, send(&mut stream, map! { "error" => error })).await;
            }
        });
    }
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), message: Map) -> Result<()> {
    stream.write_all(&frame(message)?).await.context(|| "cannot answer")
}

async fn receive(stream: &mut UnixStream, limit: u32) -> std::io::Result<Vec<u8>> {
    let (length, mut bytes) = (stream.read_u32().await?, Vec::new());
    if length > limit {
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
    let pool = if is_owner { &master.pools.jobs } else { &master.pools.files };
    let caller = pool.run(move || Ok(identify(uid, is_owner))).await?;
    let refusal = acl::refusal(&caller.name, "publish jobs").hint("see `publisher_acl` and `external_auth`");
    let is_known = master.acl.knows(&caller);
    if !is_known && master.auth.is_none() {
        return Err(refusal);
    }
    let limit = if is_known { MAX_FRAME_BYTES } else { MAX_STRANGERS_BYTES };
    let bytes = timeout(READ_TIMEOUT, receive(stream, limit)).await.unwrap_or_else(|late| Err(late.into()));
    let envelope = msgpack::read(&bytes.context(|| "cannot read the order")?)?;
    let ask = match (envelope.get("version").and_then(Value::as_int), envelope.get("order")) {
        (Some(PROTOCOL), Some(Value::Bytes(ask))) => message::read(ask)?,
        _ => return Err(Error::protocol("the master is another release of natron").hint("restart it after an upgrade")),
    };
    match ask {
        Ask::Job { token: None, .. } if !is_known => Err(refusal),
        Ask::Job { order, token: None } => publish(master, stream, caller, *order).await,
        Ask::Job { order, token: Some(token) } => {
            let order = Order {
                external: Some(user_of(master, token).await?),
                sudo_user: None,
                jid: None,
                relayed_for: None,
                ..*order
            };
            // It is the master that vouches for the user.
            publish(master, stream, Caller { is_owner: true, ..caller }, order).await
        }
        Ask::Runner { read_only: true, .. } if !audit::is_read_only(&master.run.settings)? => {
            Err(Error::withheld("a runner in a master that is not read-only itself"))
        }
        Ask::Runner { call, token, .. } => call_runner(master, stream, user_of(master, token).await?, call).await,
        Ask::LogOut(token) => {
            with_auth(master, move |auth| auth.tokens.revoke(&token)).await?;
            send(stream, Map::new()).await
        }
        Ask::LogIn(fields) => {
            let token = with_auth(master, move |auth| {
                let user = auth.log_in(&fields, Origin::Local(uid))?;
                auth.tokens.expire().and_then(|()| auth.tokens.issue(&user.name, &user.eauth))
            });
            send(stream, map! { "token" => token.await?.0 }).await
        }
    }
}

async fn with_auth<T: Send + 'static>(
    master: &Arc<Master>,
    work: impl FnOnce(&Auth) -> Result<T> + Send + 'static,
) -> Result<T> {
    let own = master.clone();
    let work = move || match &own.auth {
        Some(auth) => work(auth.as_ref().map_err(Error::clone)?),
        None => Err(Error::config("the master has no `external_auth`").hint("restart it after adding that")),
    };
    master.pools.logins.run(work).await
}

async fn user_of(master: &Arc<Master>, token: String) -> Result<ExternalUser> {
    let ended = |denial| {
        Error::from(denial).hint("the token may have ended; log in again with --auth, or delete ~/.salt_token")
    };
    with_auth(master, move |auth| auth.user_of(&token).map_err(ended)).await
}

/// On a thread of its own, since some runners go on for as long as they are read.
async fn call_runner(master: &Master, stream: &mut UnixStream, user: ExternalUser, call: MasterCall) -> Result<()> {
    user.authorize(&call)?;
    log::info!("The user {} calls {}.{}", user.name, call.family.name(), call.function);
    let (mut run, (printed, mut lines)) = (Run::new(master.run.settings.clone()), mpsc::channel(16));
    run.user = user.name;
    run.print = Arc::new(move |line| printed.blocking_send(line.to_owned()).is_ok());
    let running = tokio::task::spawn_blocking(move || {
        let answer = call_from_daemon(call, &mut run)?;
        let answer = RunnerAnswer { value: answer.value, has_failed: !answer.is_success, returns_of: run.returns_of };
        Ok(map! { "answer" => Value::Bytes(message::to_bytes(&answer)?) })
    });
    while let Some(line) = lines.recv().await {
        send(stream, map! { "printed" => line }).await?;
    }
    send(stream, running.await.unwrap_or_else(|crash| Err(Error::execution(format!("internal error: {crash}"))))?).await
}

async fn publish(master: &Arc<Master>, stream: &mut UnixStream, caller: Caller, order: Order) -> Result<()> {
    let (time_limit, submitting) = (order.timeouts, master.clone());
    let (user, selection, started) = master.pools.jobs.run(move || submitting.submit(caller, &order)).await?;
    let jid = started.as_ref().map(|started| &started.jid);
    // A syndic may yet know them.
    let is_undecided = master.syndics.wait.is_some() && jid.is_some() && time_limit.is_some();
    let missing = if is_undecided { Vec::new() } else { selection.missing.clone() };
    send(stream, map! { "jid" => jid, "minions" => selection.expected.clone(), "missing" => missing }).await?;
    let Some((started, time_limit)) = started.zip(time_limit) else { return Ok(()) };

    let mut watch = Watch::new(master.clone(), started, user.into(), selection, time_limit);
    let (mut hang_up, mut stream) = stream.split();
    loop {
        let event = tokio::select! {
            event = watch.next() => event?,
            _ = hang_up.read_u8() => return Ok(()),
        };
        // The event is passed on as it is packed, as the only entry of a map.
        let (lead, event) = match event {
            Some(Heard::Return(event)) => (b"\x81\xa8returned", event),
            Some(Heard::Output(event)) => (b"\x81\xa8streamed", event),
            Some(Heard::Expected(ids)) => {
                send(&mut stream, map! { "expected" => ids }).await?;
                continue;
            }
            None => break,
        };
        let length = ((lead.len() + event.packed().len()) as u32).to_be_bytes();
        stream.write_all(&[&length[..], lead, event.packed()].concat()).await.context(|| "cannot answer")?;
    }
    let silent: Map = watch.waiting.iter().map(|id| (id.into(), master.is_connected(id).into())).collect();
    send(&mut stream, map! { "silent" => silent, "missing" => Value::from_iter(&watch.missing) }).await
}
