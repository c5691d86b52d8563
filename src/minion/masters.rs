//! Keeps the minion connected: to all its masters at once, or to one after another.

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::pending;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::config::Config;
use super::daemon::{Minion, release_memory};
use super::link::{self, Link, Problem};
use super::status::{self, State, Status};
use super::{VERSION, files, grains, intake, logger};
use crate::zmq::Subscriber;

/// How the minion stands with each master, in the order of the configuration.
pub struct Masters {
    links: watch::Sender<Vec<Option<Rc<Link>>>>,
    standings: RefCell<Vec<status::Master>>,
    status_file: PathBuf,
    failover: bool,
}

impl Masters {
    pub fn new(config: &Config) -> Self {
        let standings = config.masters.iter().map(|master| status::Master {
            name: master.name.clone(),
            address: None,
            port: master.port,
            state: State::Connecting,
            error: None,
        });
        Self {
            links: watch::Sender::new(vec![None; config.masters.len()]),
            standings: RefCell::new(standings.collect()),
            status_file: status::path(&config.cache_dir),
            failover: config.failover,
        }
    }

    pub fn connected(&self) -> Vec<Rc<Link>> {
        self.links.borrow().iter().flatten().cloned().collect()
    }

    /// The link for a job that came from `master`. Another master's will do under failover, or if that master is no
    /// longer configured.
    pub fn link_now(&self, master: &str) -> Option<Rc<Link>> {
        match self.standings.borrow().iter().position(|known| known.name == master).filter(|_| !self.failover) {
            Some(index) => self.links.borrow()[index].clone(),
            None => self.connected().into_iter().next(),
        }
    }

    pub async fn link_for(&self, master: &str) -> Rc<Link> {
        loop {
            match self.link_now(master) {
                Some(link) => return link,
                None => self.changed().await,
            }
        }
    }

    /// Ends when a link is made or lost.
    pub async fn changed(&self) {
        // The sender is our own, so it cannot be gone.
        let _ = self.links.subscribe().changed().await;
    }

    pub fn write_status(&self) {
        let status =
            Status { pid: std::process::id(), natron: VERSION.into(), masters: self.standings.borrow().clone() };
        files::replace(&self.status_file, status.to_json().as_bytes()).unwrap_or_else(|error| log::warn!("{error}"));
    }

    /// Whether that was news.
    fn set(&self, index: usize, link: Option<Rc<Link>>, change: impl FnOnce(&mut status::Master)) -> bool {
        self.links
            .send_if_modified(|links| std::mem::replace(&mut links[index], link).is_some() || links[index].is_some());
        let before = self.standings.borrow()[index].clone();
        change(&mut self.standings.borrow_mut()[index]);
        let is_news = before != self.standings.borrow()[index];
        if is_news {
            self.write_status();
        }
        is_news
    }

    fn set_connected(&self, index: usize, link: &Rc<Link>) {
        log::info!("Connected to the {}", link.place);
        self.set(index, Some(link.clone()), |master| {
            (master.address, master.state, master.error) =
                (Some(link.place.peer.ip().to_string()), State::Connected, None);
        });
    }

    /// The same failure is logged once, however often it repeats.
    fn set_failed(&self, index: usize, Problem { state, address, error }: &Problem) {
        let words = logger::one_line(&error.to_string());
        let is_news = self.set(index, None, |master| {
            (master.address, master.state, master.error) = (address.map(|ip| ip.to_string()), *state, Some(words));
        });
        let level =
            if matches!(state, State::Connecting | State::Pending) { log::Level::Warn } else { log::Level::Error };
        log::log!(if is_news { level } else { log::Level::Debug }, "{error}");
    }
}

pub async fn keep_connected(minion: &Rc<Minion>) -> Infallible {
    let config = &minion.config;
    sleep(up_to(config.startup_delay)).await;
    grains::gather_first(minion).await;
    let order = order(config);
    let mut tasks = JoinSet::new();
    for group in order.chunks(if config.failover { order.len() } else { 1 }) {
        tasks.spawn_local(keep_one_connected(minion.clone(), group.to_vec()));
    }
    tokio::task::spawn_local(intake::run_startup_states(minion.clone()));
    tokio::task::spawn_local(grains::keep_fresh(minion.clone()));
    // A task ends only by a panic. A minion that looks alive and hears nothing is worse than one that init restarts.
    match tasks.join_next().await {
        Some(Err(failure)) if failure.is_panic() => std::panic::resume_unwind(failure.into_panic()),
        _ => pending().await,
    }
}

/// The indices of the masters, as they are tried. The one to fail back to stays first.
pub fn order(config: &Config) -> Vec<usize> {
    let mut order: Vec<usize> = (0..config.masters.len()).collect();
    if config.shuffle {
        order[usize::from(config.failback.is_some())..].sort_by_cached_key(|_| random());
    }
    order
}

/// Goes round `group`, and stays with a master for as long as it is there.
async fn keep_one_connected(minion: Rc<Minion>, group: Vec<usize>) {
    let (config, masters) = (&minion.config, &minion.masters);
    let (mut turn, mut failed_rounds, mut waits) = (0, 0, Vec::new());
    loop {
        let index = group[turn % group.len()];
        match link::connect(&minion, index).await {
            Ok(connection) => {
                let lost = stay(&minion, index, connection).await;
                turn = group.iter().position(|index| *index == lost).unwrap_or(turn);
                (failed_rounds, waits) = (0, Vec::new());
                // All minions lose a master at the same moment.
                sleep(jittered(config.reconnect.first)).await;
            }
            Err(problem) => {
                masters.set_failed(index, &problem);
                let backoff = if problem.state == State::Connecting { config.reconnect } else { config.acceptance };
                waits.push(backoff.after(failed_rounds));
            }
        }
        turn = (turn + 1) % group.len();
        if waits.len() == group.len() {
            sleep(jittered(waits.drain(..).min().unwrap_or_default())).await;
            failed_rounds = failed_rounds.saturating_add(1);
        }
    }
}

/// Takes jobs until the connection is lost. Returns the master that was in use by then.
async fn stay(minion: &Rc<Minion>, mut index: usize, mut connection: (Rc<Link>, Subscriber)) -> usize {
    loop {
        let (link, subscriber) = connection;
        minion.masters.set_connected(index, &link);
        release_memory();
        tokio::select! {
            problem = intake::listen(minion, &link, subscriber) => {
                minion.masters.set_failed(index, &problem);
                return index;
            }
            never = super::mine::keep_updated(minion, &link) => match never {},
            first = fail_back(minion, index) => {
                minion.masters.set(index, None, |master| master.state = State::Connecting);
                (index, connection) = (0, first);
            }
        }
    }
}

/// Ends once the first master is back. Only a whole sign-in counts, since anyone can answer Salt's clear ping.
async fn fail_back(minion: &Minion, in_use: usize) -> (Rc<Link>, Subscriber) {
    let Some(interval) = minion.config.failback.filter(|_| in_use != 0) else { return pending().await };
    loop {
        sleep(jittered(interval)).await;
        match link::connect(minion, 0).await {
            Ok(connection) => return connection,
            Err(problem) => minion.masters.set_failed(0, &problem),
        }
    }
}

fn random() -> u32 {
    getrandom::u32().unwrap_or(u32::MAX)
}

pub fn up_to(longest: Duration) -> Duration {
    longest.mul_f64(f64::from(random()) / f64::from(u32::MAX))
}

pub fn jittered(wait: Duration) -> Duration {
    wait / 2 + up_to(wait / 2)
}
