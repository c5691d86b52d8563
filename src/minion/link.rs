//! A master that the minion is signed in to.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify};

use super::clock::Moment;
use super::status::State;
use crate::base::{Error, Map};
use crate::pki::Crypticle;
use crate::transport::sign_in::Session;

/// How long a job under a replaced key may still be on its way.
const REPLACED_KEY_LIFETIME: Duration = Duration::from_secs(60);

/// Why there is no link.
#[derive(Clone)]
pub struct Problem {
    pub state: State,
    pub address: Option<IpAddr>,
    /// It names the master, its address and the port.
    pub error: Error,
}

/// A master's configured name, and one of its ports.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub host: String,
    pub peer: SocketAddr,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "master {} at {} port {}", self.name, self.peer.ip(), self.peer.port())
    }
}

impl Place {
    pub fn problem(&self, state: State, error: Error) -> Problem {
        Problem { state, address: Some(self.peer.ip()), error: error.at(self) }
    }

    pub fn lost(&self, error: Error) -> Problem {
        self.problem(State::Connecting, error)
    }
}

pub struct Link {
    /// The request port.
    pub place: Place,
    pub publisher: Place,
    /// What this master last gave.
    pub pillar: RefCell<Map>,
    /// By the clock of natron's master, when the link was made. Whatever it published before that, we missed.
    pub made_at: Cell<u64>,
    /// The same moment on this machine, for a salt-master. The first job that is taken ends its use, since the serial
    /// then tells.
    pub made: RefCell<Option<Moment>>,
    pub session: RefCell<Rc<Session>>,
    /// The publish keys that signing in again has replaced, and when.
    pub replaced_keys: RefCell<Vec<(Crypticle, Instant)>>,
    pub renewing: Mutex<()>,
    pub fault: RefCell<Option<Problem>>,
    pub faulted: Notify,
}

impl Link {
    pub fn new(place: Place, publisher: Place, session: Session, made: Option<Moment>) -> Rc<Self> {
        Rc::new(Self {
            place,
            publisher,
            pillar: RefCell::default(),
            made_at: session.clock.map_or(0, |(shown, _)| shown).into(),
            made: made.into(),
            session: Rc::new(session).into(),
            replaced_keys: RefCell::default(),
            renewing: Mutex::default(),
            fault: RefCell::default(),
            faulted: Notify::new(),
        })
    }

    pub fn session(&self) -> Rc<Session> {
        self.session.borrow().clone()
    }

    /// The keys under which a job may arrive, the current one first.
    pub fn publish_keys(&self) -> Vec<Crypticle> {
        let mut replaced = self.replaced_keys.borrow_mut();
        replaced.retain(|(_, since)| since.elapsed() < REPLACED_KEY_LIFETIME);
        std::iter::once(self.session().publish_key.clone()).chain(replaced.iter().map(|(key, _)| key.clone())).collect()
    }

    pub fn replace_session(&self, session: Session) {
        let (before, mut replaced) = (self.session(), self.replaced_keys.borrow_mut());
        for key in session.earlier_keys.iter().chain([&before.publish_key]) {
            let is_it = |other: &Crypticle| other.key_string() == key.key_string();
            if !is_it(&session.publish_key) && !replaced.iter().any(|(known, _)| is_it(known)) {
                replaced.push((key.clone(), Instant::now()));
            }
        }
        // Only a master that was started again, with an earlier time of day, goes back.
        if session.clock.is_some_and(|(shown, _)| shown < self.made_at.get()) {
            self.made_at.set(0);
        }
        self.session.replace(session.into());
    }

    /// Ends when signing in again has failed.
    pub async fn broken(&self) -> Problem {
        loop {
            if let Some(problem) = self.fault.take() {
                return problem;
            }
            self.faulted.notified().await;
        }
    }
}
