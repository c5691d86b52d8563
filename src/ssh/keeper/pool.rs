//! The logins that the keeper holds. Each is lent to one command at a time.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::Choice;
use super::login_digest::LoginDigest;
use crate::base::pattern::glob_matches;
use crate::base::{Map, map};
use crate::ssh::cache::lock;
use crate::ssh::{Channel, Connection, Event};

/// How long a parked command is given to end, once its input has.
const PARTING_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Login {
    pub connection: Connection,
    pub parked: Option<Parked>,
    pub keep_for: Duration,
    /// How long a sign of life may take.
    pub time_limit: Duration,
}

pub struct Parked {
    pub channel: Channel,
    pub note: String,
}

impl Login {
    pub async fn close(self) {
        if let Some(parked) = self.parked {
            parked.end().await;
        }
        self.connection.close().await;
    }
}

impl Parked {
    pub async fn end(mut self) {
        let ending = async {
            let _ = self.channel.send_eof().await;
            while let Ok(Event::Stdout(_) | Event::Stderr(_)) = self.channel.recv().await {}
        };
        let _ = tokio::time::timeout(PARTING_TIMEOUT, ending).await;
    }
}

pub struct Entry {
    pub number: u64,
    pub address: String,
    pub user: String,
    pub fingerprint: Option<String>,
    pub stamp: LoginDigest,
    pub opened: Instant,
    pub uses: u64,
    /// With the moment it came back. `None` while it is lent.
    pub idle: Option<(Login, Instant)>,
}

impl Entry {
    fn time_left(&self) -> Option<Duration> {
        self.idle.as_ref().map(|(login, since)| login.keep_for.saturating_sub(since.elapsed()))
    }

    fn row(&self, id: &str) -> Map {
        map! {
            "id" => id,
            "user" => &self.user,
            "address" => &self.address,
            "host_key" => self.fingerprint.clone(),
            "state" => if self.idle.is_some() { "idle" } else { "busy" },
            "uses" => self.uses,
            "age" => self.opened.elapsed().as_secs(),
            "closes_in" => self.time_left().map(|left| left.as_secs()),
            "version" => env!("CARGO_PKG_VERSION"),
            "keeper_pid" => std::process::id(),
        }
    }
}

/// By roster id.
#[derive(Default)]
pub struct Pool(Mutex<HashMap<String, Vec<Entry>>>);

impl Pool {
    pub fn add(&self, id: &str, entry: Entry) {
        lock(&self.0).entry(id.into()).or_default().push(entry);
    }

    /// Always the first that fits, so that spare ones expire.
    pub fn lend(&self, id: &str, stamp: &LoginDigest) -> Option<(u64, Login)> {
        let mut pool = lock(&self.0);
        let fits = |entry: &&mut Entry| entry.stamp == *stamp && entry.time_left().is_some_and(|left| !left.is_zero());
        let entry = pool.get_mut(id)?.iter_mut().find(fits)?;
        entry.uses += 1;
        Some((entry.number, entry.idle.take()?.0))
    }

    /// Returns the login if it was closed while it was lent.
    pub fn take_back(&self, id: &str, number: u64, login: Login) -> Option<Login> {
        let mut pool = lock(&self.0);
        let Some(entry) = pool.get_mut(id).into_iter().flatten().find(|entry| entry.number == number) else {
            return Some(login);
        };
        entry.idle = Some((login, Instant::now()));
        None
    }

    /// Drops the entry of a lent login that will not come back.
    pub fn forget(&self, id: &str, number: u64) {
        lock(&self.0).get_mut(id).into_iter().for_each(|entries| entries.retain(|entry| entry.number != number));
    }

    /// Closes, in the background, the host's logins that a new one replaces.
    pub fn retire(&self, id: &str, address: &str, stamp: &LoginDigest) {
        if let Some(entries) = lock(&self.0).get_mut(id) {
            let outdated = entries.extract_if(.., |entry| entry.address == address && entry.stamp != *stamp);
            tokio::spawn(close_all(outdated.collect()));
        }
    }

    pub fn count(&self) -> usize {
        lock(&self.0).values().map(Vec::len).sum()
    }

    pub fn list(&self, choice: &Choice) -> Vec<Map> {
        let pool = lock(&self.0);
        let all = pool.iter().flat_map(|(id, entries)| entries.iter().map(move |entry| (id, entry)));
        all.filter(|(id, entry)| choice.includes(id, entry)).map(|(id, entry)| entry.row(id)).collect()
    }

    /// A lent login closes when it comes back.
    pub async fn close(&self, choice: &Choice) -> Vec<Map> {
        let rows = self.list(choice);
        close_all(self.remove(|id, entry| choice.includes(id, entry))).await;
        rows
    }

    pub fn remove_expired(&self) -> Vec<Entry> {
        let is_dead = |entry: &Entry| entry.idle.as_ref().is_some_and(|(login, _)| !login.connection.is_open());
        self.remove(|_, entry| entry.time_left() == Some(Duration::ZERO) || is_dead(entry))
    }

    fn remove(&self, is_chosen: impl Fn(&str, &Entry) -> bool) -> Vec<Entry> {
        let mut removed = Vec::new();
        lock(&self.0).retain(|id, entries| {
            removed.extend(entries.extract_if(.., |entry| is_chosen(id, entry)));
            !entries.is_empty()
        });
        removed
    }
}

pub async fn close_all(entries: Vec<Entry>) {
    join_all(entries.into_iter().filter_map(|entry| entry.idle).map(|(login, _)| login.close())).await;
}

impl Choice {
    fn includes(&self, id: &str, entry: &Entry) -> bool {
        self.address.as_ref().is_none_or(|address| *address == entry.address) && glob_matches(&self.ids, id)
    }
}
