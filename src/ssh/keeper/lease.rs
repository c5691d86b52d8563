//! The keeper's side of a borrowed login: finding or making it, relaying its channels, and taking it back.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::pool::{Entry, Login, Parked};
use super::state::{ChannelCall, Run, State, WARNINGS};
use super::{LoginRequest, Wake};
use crate::base::{ErrorKind, Result};
use crate::ssh::cache::lock;
use crate::ssh::keeper_protocol::messages::Facts;
use crate::ssh::keeper_protocol::{FromKeeper, Reader, ToKeeper, Writer};
use crate::ssh::{Channel, Connection, Event};

/// A kept login that gives no sign of life in this time, and what its login took, is replaced.
const LEAST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the channels of a released login are given to pass on their last input.
const LAST_INPUT_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_REPLY: usize = 1024;

/// Drops the pool's entry unless the login comes back, however the lease ends.
struct Lent<'a> {
    state: &'a State,
    id: &'a str,
    number: Option<u64>,
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        self.number.inspect(|number| self.state.pool.forget(self.id, *number));
    }
}

struct Found<'a> {
    lent: Lent<'a>,
    login: Login,
    is_reused: bool,
    /// The parked channel, once it has answered. If the command does not take it, it is closed.
    awake: Option<Parked>,
}

pub async fn attend(
    state: &State,
    run: Arc<Run>,
    request: LoginRequest,
    mut reader: Reader,
    mut writer: Writer,
) -> Option<()> {
    let found = tokio::select! {
        found = find(state, &run, &request) => found,
        _ = reader.receive::<ToKeeper>() => return None,
    };
    WARNINGS.take().into_iter().try_for_each(|text| writer.queue(FromKeeper::Warning { text })).ok()?;
    let Found { mut lent, mut login, is_reused, awake } = match found {
        Ok(Some(found)) => found,
        Ok(None) => return writer.send(FromKeeper::Absent).await.ok(),
        Err(error) => return writer.send(FromKeeper::Failed { error }).await.ok(),
    };
    login.keep_for = run.keep_for.unwrap_or(login.keep_for);
    drop(run);

    let (lease, (caller, calls)) = (state.new_number(), mpsc::unbounded_channel());
    let connection = &login.connection;
    let facts = Facts {
        fingerprint: connection.host_key_fingerprint(),
        used_password: connection.used_password(),
        is_native: connection.is_native(),
        is_reused,
        keep_for: login.keep_for,
    };
    let channels = Channels { connection, awake: Mutex::new(awake), parked: Mutex::new(login.parked.take()) };
    lock(&state.leases).insert(lease, caller);
    let is_released =
        writer.send(FromKeeper::Lent { lease, facts }).await.is_ok() && channels.serve(calls, reader).await;
    lock(&state.leases).remove(&lease);
    login.parked = lock(&channels.parked).take();
    drop(channels);

    // The system's ssh logs in for each channel, so without one there is nothing to keep.
    let is_worth_keeping = login.connection.is_native() || login.parked.is_some();
    let keeps = is_released && is_worth_keeping && login.connection.check_verified().is_ok();
    let unwanted = match lent.number.take_if(|_| keeps) {
        Some(number) => state.pool.take_back(&request.id, number, login),
        None => Some(login),
    };
    drop(lent);
    if let Some(login) = unwanted {
        login.close().await;
    }
    writer.send(FromKeeper::Released).await.ok()
}

/// A kept login that has just shown that it works, or else a new one. No command has been sent on either.
async fn find<'a>(state: &'a State, run: &Run, request: &'a LoginRequest) -> Result<Option<Found<'a>>> {
    let lent = |number| Lent { state, id: &request.id, number: Some(number) };
    let stamp = run.digester.stamp(&run.client, request).await;
    while let Some((number, mut login)) = state.pool.lend(&request.id, &stamp) {
        let lent = lent(number);
        if let Ok(Some(awake)) = timeout(login.time_limit, examine(&mut login, request.wake.as_ref())).await {
            return Ok(Some(Found { lent, login, is_reused: true, awake }));
        }
    }
    let Some(keep_for) = run.keep_for else { return Ok(None) };
    state.pool.retire(&request.id, &request.route.address(), &stamp);
    if state.pool.count() >= state.most_logins {
        log::warn!("{} is not kept: the limit on open files allows {} connections", request.id, state.most_logins);
        return Ok(None);
    }
    let opened = Instant::now();
    let connection = run.client.connect(&request.route).await?;
    let entry = Entry {
        number: state.new_number(),
        address: request.route.address(),
        user: request.route.user.clone(),
        fingerprint: connection.host_key_fingerprint(),
        // The login may have recorded the host's key.
        stamp: run.digester.stamp(&run.client, request).await,
        opened,
        uses: 1,
        idle: None,
    };
    let lent = lent(entry.number);
    state.pool.add(&request.id, entry);
    let time_limit = LEAST_TIMEOUT + opened.elapsed().min(LEAST_TIMEOUT);
    Ok(Some(Found {
        lent,
        login: Login { connection, parked: None, keep_for, time_limit },
        is_reused: false,
        awake: None,
    }))
}

/// `None` if the login is dead; else the parked channel, if it was to be woken and has answered.
async fn examine(login: &mut Login, wake: Option<&Wake>) -> Option<Option<Parked>> {
    if let Some(wake) = wake
        && let Some(mut parked) = login.parked.take()
        && answers(&mut parked.channel, wake).await == Some(true)
    {
        return Some(Some(parked));
    }
    login.connection.answers_ping().await.then_some(None)
}

async fn answers(channel: &mut Channel, Wake { call, reply }: &Wake) -> Option<bool> {
    channel.send(call.clone().into()).await.ok()?;
    let mut heard = Vec::new();
    while heard.len() < LONGEST_REPLY && (heard.len() <= reply.len() || !heard.ends_with(b"\n")) {
        match channel.recv().await.ok()? {
            Event::Stdout(bytes) => heard.extend_from_slice(&bytes),
            Event::Stderr(_) => {}
            Event::Exit(_) => return None,
        }
    }
    Some(heard.starts_with(reply) && heard.len() < LONGEST_REPLY)
}

struct Channels<'a> {
    connection: &'a Connection,
    awake: Mutex<Option<Parked>>,
    parked: Mutex<Option<Parked>>,
}

impl Channels<'_> {
    /// `false` if the command vanished.
    async fn serve(&self, mut calls: mpsc::UnboundedReceiver<ChannelCall>, mut reader: Reader) -> bool {
        let mut relays = FuturesUnordered::new();
        let last_word = loop {
            tokio::select! {
                Some(call) = calls.recv() => relays.push(self.open(call)),
                Some(_) = relays.next() => {}
                word = reader.receive() => break word,
            }
        };
        matches!(last_word, Ok(ToKeeper::Release)) && timeout(LAST_INPUT_TIMEOUT, relays.count()).await.is_ok()
    }

    async fn open(&self, (call, reader, mut writer): ChannelCall) -> Option<()> {
        let opened = match call {
            ToKeeper::Exec { command, pty, .. } => {
                self.exec(&command, pty).await.map(|channel| Some(Parked { channel, note: String::new() }))
            }
            ToKeeper::Resume { .. } => Ok(lock(&self.awake).take()),
            _ => {
                self.unpark().await;
                Ok(None)
            }
        };
        let Parked { channel, note } = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => return writer.send(FromKeeper::Absent).await.ok(),
            Err(error) => return writer.send(FromKeeper::Failed { error }).await.ok(),
        };
        writer.queue(FromKeeper::Opened { note }).ok()?;
        let parked = self.relay(channel, reader, writer).await?;
        lock(&self.parked).replace(parked).map(drop)
    }

    /// With `MaxSessions 1`, the channel that was left open is in the way.
    async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        let first = self.connection.exec(command, pty).await;
        if !first.as_ref().is_err_and(|error| error.kind == ErrorKind::LoginRefused) || !self.unpark().await {
            return first;
        }
        self.connection.exec(command, pty).await
    }

    /// `false` if no channel was left open.
    async fn unpark(&self) -> bool {
        let unused = lock(&self.awake).take().or_else(|| lock(&self.parked).take());
        let Some(unused) = unused else { return false };
        unused.end().await;
        true
    }

    /// Returns the channel if the command parks it.
    async fn relay(&self, mut channel: Channel, mut reader: Reader, mut writer: Writer) -> Option<Parked> {
        let (mut has_ended, mut is_logged_in) = (false, false);
        loop {
            let is_flushed = writer.is_flushed();
            tokio::select! {
                sent = writer.flush(), if !is_flushed => sent.ok()?,
                event = channel.recv(), if is_flushed && !has_ended => {
                    if !is_logged_in && let Err(error) = self.connection.check_verified() {
                        writer.queue(FromKeeper::KeyChanged { error }).ok()?;
                    }
                    is_logged_in |= matches!(event, Ok(Event::Stdout(_)));
                    has_ended = matches!(event, Ok(Event::Exit(_)) | Err(_));
                    writer.queue(message_for(event)).ok()?;
                }
                message = reader.receive() => match message.ok()? {
                    ToKeeper::Input { bytes } => channel.send(bytes.into()).await.ok()?,
                    ToKeeper::EndOfInput => channel.send_eof().await.ok()?,
                    ToKeeper::Park { note } if !has_ended => return Some(Parked { channel, note }),
                    _ => return None,
                },
            }
        }
    }
}

fn message_for(event: Result<Event>) -> FromKeeper {
    match event {
        Ok(Event::Stdout(bytes)) => FromKeeper::Stdout { bytes: bytes.into() },
        Ok(Event::Stderr(bytes)) => FromKeeper::Stderr { bytes: bytes.into() },
        Ok(Event::Exit(status)) => FromKeeper::Exit { status },
        Err(error) => FromKeeper::Failed { error },
    }
}
