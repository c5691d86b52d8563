//! The local socket on which jobs are submitted. The kernel says who is calling; [`super::client`] is the other end.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Master;
use super::acl::{self, Caller};
use super::client::{MAX_FRAME_BYTES, PROTOCOL, frame};
use super::order::Order;
use super::watch::Watch;
use crate::base::{Context, Error, Map, Result, Value, map, message, msgpack};
use crate::host::Observer;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Connections of other users than the master's owners.
const MOST_GUESTS: usize = 256;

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
    let pool = if is_owner { &master.pools.jobs } else { &master.pools.files };
    let caller = pool.run(move || Ok(identify(uid, is_owner))).await?;
    if !master.acl.knows(&caller) {
        return Err(acl::refusal(&caller.name, "publish jobs").hint("see `publisher_acl`"));
    }
    let bytes = timeout(READ_TIMEOUT, receive(stream)).await.unwrap_or_else(|late| Err(late.into()));
    let envelope = msgpack::read(&bytes.context(|| "cannot read the order")?)?;
    let order: Order = match (envelope.get("version").and_then(Value::as_int), envelope.get("order")) {
        (Some(PROTOCOL), Some(Value::Bytes(order))) => message::read(order)?,
        _ => return Err(Error::protocol("the master is another release of natron").hint("restart it after an upgrade")),
    };
    let time_limit = order.timeouts;

    let submitting = master.clone();
    let (user, selection, started) = master.pools.jobs.run(move || submitting.submit(caller, &order)).await?;
    let jid = started.as_ref().map(|started| &started.jid);
    send(stream, map! { "jid" => jid, "minions" => selection.expected.clone(), "missing" => selection.missing })
        .await?;
    let Some((started, time_limit)) = started.zip(time_limit) else { return Ok(()) };

    let mut watch = Watch::new(master.clone(), started, user.into(), selection.expected, time_limit);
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
    let is_connected = |id: &String| master.sessions.address_of(id).is_some_and(|address| master.limits.has(address));
    send(
        &mut stream,
        map! { "silent" => watch.waiting.iter().map(|id| (id.into(), is_connected(id).into())).collect::<Map>() },
    )
    .await
}
