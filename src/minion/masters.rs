//! How the minion stands with each master.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::watch;

use super::config::Config;
use super::link::{Link, Problem};
use super::status::{self, State, Status};
use super::{VERSION, files};
use crate::base::logger;

/// In the order of the configuration.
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
    pub fn set(&self, index: usize, link: Option<Rc<Link>>, change: impl FnOnce(&mut status::Master)) -> bool {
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

    pub fn set_connected(&self, index: usize, link: &Rc<Link>) {
        log::info!("Connected to the {}", link.place);
        self.set(index, Some(link.clone()), |master| {
            (master.address, master.state, master.error) =
                (Some(link.place.peer.ip().to_string()), State::Connected, None);
        });
    }

    /// The same failure is logged once, however often it repeats.
    pub fn set_failed(&self, index: usize, Problem { state, address, error }: &Problem) {
        let words = logger::one_line(&error.to_string());
        let is_news = self.set(index, None, |master| {
            (master.address, master.state, master.error) = (address.map(|ip| ip.to_string()), *state, Some(words));
        });
        let level =
            if matches!(state, State::Connecting | State::Pending) { log::Level::Warn } else { log::Level::Error };
        log::log!(if is_news { level } else { log::Level::Debug }, "{error}");
    }
}
