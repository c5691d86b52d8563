//! A syndic's duty: jobs go down, and returns and events go up.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};

use super::backlog::{Backlog, Item};
use super::below::{Below, News, Reporter};
use super::journal::Journal;
use crate::base::{Error, Map, Result, Value, map};
use crate::master::bus::NOT_PASSED_ON;
use crate::minion::{Duty, Link, MasterClient, Minion, announce_as};
use crate::transport::publish::{Publish, TOPIC_OF_SYNDICS};

const RETRY_AFTER: Duration = Duration::from_secs(1);
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);

pub struct Relay {
    below: Arc<dyn Below>,
    reporter: Reporter,
    journal: RefCell<Journal>,
    /// By the master's name.
    masters: HashMap<String, Higher>,
    /// Unless `syndic_mode` is `cluster`, what belongs to none of their jobs goes to all masters.
    passes_all: bool,
    /// The jid and id of each return that was read from the store, and whose event may still come.
    caught_up: RefCell<HashSet<(String, String)>>,
}

#[derive(Default)]
struct Higher {
    backlog: RefCell<Backlog>,
    news: Notify,
    /// Returns were left in the store, since the backlog was full.
    is_behind: Cell<bool>,
}

impl Higher {
    fn push(&self, item: Item) {
        self.backlog.borrow_mut().push(item);
        self.news.notify_one();
    }

    fn is_full(&self) -> bool {
        self.backlog.borrow().is_full()
    }
}

impl Relay {
    pub fn new(minion: &Minion, below: Arc<dyn Below>, reporter: Reporter, passes_all: bool) -> Result<Self> {
        Ok(Self {
            journal: Journal::open(&minion.config.cache_dir)?.into(),
            masters: minion.config.masters.iter().map(|master| (master.name.clone(), Higher::default())).collect(),
            caught_up: RefCell::default(),
            below,
            reporter,
            passes_all,
        })
    }

    pub async fn gather(&self, mut news: mpsc::Receiver<News>) -> Infallible {
        let mut expiry = tokio::time::interval(EXPIRE_EVERY);
        loop {
            tokio::select! {
                Some(news) = news.recv() => self.note(news),
                _ = expiry.tick() => {
                    let mut journal = self.journal.borrow_mut();
                    journal.expire();
                    self.caught_up.borrow_mut().retain(|(jid, _)| journal.masters.contains_key(jid));
                }
            }
        }
    }

    fn master_of(&self, jid: &str) -> Option<&Higher> {
        self.masters.get(self.journal.borrow().masters.get(jid)?)
    }

    fn note(&self, news: News) {
        let for_all = |item: &dyn Fn() -> Item| {
            for master in self.masters.values().filter(|master| self.passes_all && !master.is_full()) {
                master.push(item());
            }
        };
        match news {
            News::Listening => self.masters.keys().for_each(|name| self.catch_up(name)),
            News::Event { tag, data } => for_all(&|| Item::event(tag.clone(), data.clone())),
            News::OfJob { jid, tag, data } => match self.master_of(&jid) {
                // Without these, the master would not know whom to wait for.
                Some(master) if !master.is_full() || tag.ends_with("/new") => master.push(Item::event(tag, data)),
                Some(_) => {}
                None => for_all(&|| Item::event(tag.clone(), data.clone())),
            },
            News::Returned { jid, id, fields } => match self.master_of(&jid) {
                _ if self.caught_up.borrow_mut().remove(&(jid.clone(), id.clone())) => {}
                Some(master) if master.is_full() && self.below.stores_returns() => master.is_behind.set(true),
                Some(master) => master.push(Item::returned(jid, id, fields)),
                None => for_all(&|| Item::returned(jid.clone(), id.clone(), fields.clone())),
            },
        }
    }

    /// Queues the stored returns that this master has not been given.
    fn catch_up(&self, name: &str) {
        let (journal, master) = (self.journal.borrow(), &self.masters[name]);
        master.is_behind.set(false);
        for (jid, _) in journal.masters.iter().filter(|(_, sender)| *sender == name) {
            let mut known = journal.delivered(jid);
            known.extend(master.backlog.borrow().returns().filter(|(own, _)| own == jid).map(|(_, id)| id.clone()));
            let read = self.below.stored(jid, &known, &mut |id, fields| {
                master.is_behind.set(master.is_behind.get() || master.is_full());
                if !master.is_behind.get() {
                    self.caught_up.borrow_mut().insert((jid.clone(), id.clone()));
                    master.push(Item::returned(jid.clone(), id, fields));
                }
                !master.is_behind.get()
            });
            read.unwrap_or_else(|error| log::error!("Returns of job {jid} may be missing: {error}"));
        }
    }

    async fn pass_down(&self, client: &mut MasterClient<'_>, jid: String, load: Map) -> Result<()> {
        let below = self.below.clone();
        let mut hosts = blocking(move || below.hosts()).await?;
        // Only natron's master can say.
        if !hosts.is_empty() && client.link.session().clock.is_some() {
            let allowed = client.ask("natron_claim", || map! { "minions" => hosts.clone() }).await?;
            hosts = allowed.as_list().unwrap_or_default().iter().map(Value::to_string).collect();
        }
        let (below, reporter) = (self.below.clone(), self.reporter.clone());
        blocking(move || below.publish(&jid, &load, hosts.into_iter().collect(), &reporter)).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|crash| Err(Error::execution(format!("internal error: {crash}"))))
}

impl Duty for Relay {
    fn topic(&self, _: &Minion) -> String {
        TOPIC_OF_SYNDICS.into()
    }

    async fn introduce(&self, client: &mut MasterClient<'_>) -> Result<()> {
        announce_as(client, "Syndic", &format!("syndic/{}/start", client.minion.credentials.id)).await
    }

    async fn take(&self, minion: &Rc<Minion>, link: &Rc<Link>, Publish { jid, load, .. }: Publish) -> Result<()> {
        minion.seen.borrow().save();
        if !self.journal.borrow_mut().begin(&jid, load.get("tgt").and_then(Value::as_list), &link.place.name) {
            log::info!("Job {jid} has been passed on already");
            return Ok(());
        }
        log::info!("Passing on job {jid} of the {}", link.place);
        let outcome = self.pass_down(&mut MasterClient::new(minion, link), jid.clone(), load.clone()).await;
        // Silence would pass for a target that means nobody here.
        if let Err(error) = &outcome
            && load.get("fun") != Some(&"saltutil.find_job".into())
        {
            let (id, message) =
                (&minion.credentials.id, format!("ERROR: The syndic has not passed the job on: {error}"));
            self.note(News::returned((&jid, &load), id, message.into(), 1).with(NOT_PASSED_ON, Some(true.into())));
        }
        outcome
    }

    async fn while_connected(&self, minion: &Rc<Minion>, link: &Link) -> Infallible {
        let (master, mut client) = (&self.masters[&link.place.name], MasterClient::new(minion, link));
        loop {
            let batch = master.backlog.borrow().batch(&minion.credentials.id);
            let Some((count, command, load)) = batch else {
                match master.is_behind.get() {
                    true => self.catch_up(&link.place.name),
                    false => master.news.notified().await,
                }
                continue;
            };
            match client.ask(command, || load.clone()).await {
                Ok(Value::Bool(false)) => {
                    log::error!("The {} drops what the syndic sends; its log says why", link.place)
                }
                Ok(_) => {}
                Err(error) => {
                    log::warn!("What the syndic has to send is kept for later: {error}");
                    tokio::time::sleep(RETRY_AFTER).await;
                    continue;
                }
            }
            for (jid, ids) in master.backlog.borrow_mut().remove(count) {
                self.journal.borrow().note_delivered(&jid, ids.iter());
            }
        }
    }
}
