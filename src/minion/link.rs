//! One master: signing in to it, and asking it things.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify};

use super::clock::Moment;
use super::config::{Config, Master};
use super::daemon::Minion;
use super::masters::up_to;
use super::requests;
use super::status::State;
use crate::host::Observer;
use crate::pki::{self, Crypticle};
use crate::value::{Error, ErrorKind, Map, Result, Value};
use crate::wire::request;
use crate::wire::sign_in::{Answer, Session, SignIn};
use crate::zmq::{Requester, Subscriber};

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
    pub peer: SocketAddr,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "master {} at {} port {}", self.name, self.peer.ip(), self.peer.port())
    }
}

impl Place {
    fn problem(&self, state: State, error: Error) -> Problem {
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
    session: RefCell<Rc<Session>>,
    /// The publish keys that signing in again has replaced, and when.
    replaced_keys: RefCell<Vec<(Crypticle, Instant)>>,
    renewing: Mutex<()>,
    fault: RefCell<Option<Problem>>,
    faulted: Notify,
}

/// Once this succeeds, the subscriber gets every job that the master publishes.
pub async fn connect(minion: &Minion, index: usize) -> Result<(Rc<Link>, Subscriber), Problem> {
    let config = &minion.config;
    let (place, mut requester) = reach(config, &config.masters[index]).await?;
    let session = sign_in(minion, &place, &mut requester).await?;
    let peer = SocketAddr::new(place.peer.ip(), config.publish_port.unwrap_or(session.publish_port));
    let publisher = Place { peer, ..place.clone() };
    let made = Moment::now();
    let subscriber = Subscriber::connect(peer, config.auth_timeout, config.alive_interval).await;
    let subscriber = subscriber.map_err(|error| publisher.lost(error))?;
    let link = Rc::new(Link {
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
    });
    let mut talk = Talk { minion, link: &link, requester: Some(requester) };
    let introduced = async {
        requests::refresh_pillar(&mut talk, false).await?;
        requests::announce_start(&mut talk).await
    };
    if let Err(error) = introduced.await {
        let lost = Problem { state: State::Connecting, address: Some(peer.ip()), error };
        return Err(link.fault.take().unwrap_or(lost));
    }
    Ok((link.clone(), subscriber))
}

/// Tries each address of the name, which is looked up anew, since a master may move.
pub async fn reach(config: &Config, master: &Master) -> Result<(Place, Requester), Problem> {
    let (host, prefers_ipv6) = (master.host.clone(), config.prefers_ipv6);
    let addresses = match host.parse() {
        Ok(address) => vec![address],
        Err(_) => tokio::task::spawn_blocking(move || Observer.resolve(&host, prefers_ipv6)).await.unwrap_or_default(),
    };
    let mut first_problem = None;
    for address in addresses {
        let place = Place { name: master.name.clone(), peer: SocketAddr::new(address, master.port) };
        match Requester::connect(place.peer, config.auth_timeout).await {
            Ok(requester) => return Ok((place, requester)),
            Err(error) => drop(first_problem.get_or_insert(place.lost(error))),
        }
    }
    Err(first_problem.unwrap_or_else(|| {
        let message = format!("master {} port {}: the name does not resolve", master.host, master.port);
        Problem { state: State::Connecting, address: None, error: Error::new(ErrorKind::Unreachable, message) }
    }))
}

async fn sign_in(minion: &Minion, place: &Place, requester: &mut Requester) -> Result<Session, Problem> {
    let (config, id) = (&minion.config, &minion.credentials.id);
    let (lost, refused) = (|error| place.lost(error), |error| place.problem(State::Refused, error));
    let mut attempt = SignIn::new(&minion.credentials, minion.grains.only(&config.autosign_grains)).map_err(lost)?;
    let reply = requester.ask(std::mem::take(&mut attempt.message), config.auth_timeout).await.map_err(lost)?;
    // Nothing waits between reading the pinned key and writing it, so two masters cannot both be the first.
    let trust = config.trust().map_err(refused)?;
    let (state, error) = match attempt.read(&reply, &minion.credentials, &trust).map_err(lost)? {
        Answer::Accepted(session) => {
            if trust.pinned.as_ref() != Some(&session.master_key) {
                pki::write_key(&trust.pinned_file, &session.master_key.to_pem(), 0o644).map_err(lost)?;
                log::info!("Trusting the key {} of the {place}", session.master_key.fingerprint());
            }
            return Ok(*session);
        }
        Answer::Pending => {
            let error = Error::protocol("our key is waiting to be accepted");
            (State::Pending, error.hint(format!("run `salt-key -a {id}` on the master")))
        }
        Answer::Rejected => {
            let error = Error::protocol(format!("it has rejected our key, or holds another for the id {id}"));
            (State::Rejected, error.hint(format!("see `salt-key -f {id}` on the master")))
        }
        Answer::Full => (State::Connecting, Error::protocol("it has reached its `max_minions`")),
        Answer::Untrusted(reason) => (State::Refused, reason),
    };
    Err(place.problem(state, error))
}

impl Link {
    pub fn session(&self) -> Rc<Session> {
        self.session.borrow().clone()
    }

    /// The keys under which a job may arrive, the current one first.
    pub fn publish_keys(&self) -> Vec<Crypticle> {
        let mut replaced = self.replaced_keys.borrow_mut();
        replaced.retain(|(_, since)| since.elapsed() < REPLACED_KEY_LIFETIME);
        std::iter::once(self.session().publish_key.clone()).chain(replaced.iter().map(|(key, _)| key.clone())).collect()
    }

    fn replace_session(&self, session: Session) {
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

    /// Signs in again, unless another task has done so since `stale` was in use. A failure ends the link.
    pub async fn renew(&self, minion: &Minion, stale: &Rc<Session>) -> Result<(), Problem> {
        let _turn = self.renewing.lock().await;
        if !Rc::ptr_eq(stale, &self.session()) {
            return Ok(());
        }
        // No wait by default: if a salt-master replaces its key once more meanwhile, the job that told us is lost.
        tokio::time::sleep(up_to(minion.config.reauth_delay)).await;
        log::info!("Signing in to the {} again", self.place);
        let renewal = async {
            let requester = Requester::connect(self.place.peer, minion.config.auth_timeout).await;
            sign_in(minion, &self.place, &mut requester.map_err(|error| self.place.lost(error))?).await
        };
        renewal.await.map(|session| self.replace_session(session)).inspect_err(|problem| {
            self.fault.replace(Some(problem.clone()));
            self.faulted.notify_one();
        })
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

/// Requests that follow each other on a connection of their own, so that a slow one holds up no other task.
pub struct Talk<'a> {
    pub minion: &'a Minion,
    pub link: &'a Link,
    requester: Option<Requester>,
}

impl<'a> Talk<'a> {
    pub fn new(minion: &'a Minion, link: &'a Link) -> Self {
        Self { minion, link, requester: None }
    }

    /// The error names the master. `load` is called again if the master first wants a new sign-in.
    pub async fn ask(&mut self, command: &str, load: impl Fn() -> Map) -> Result<Value> {
        let link = self.link;
        let place = |error: Error| error.at(format_args!("{}: {command}", link.place));
        let session = link.session();
        if let Some(reply) = self.exchange(command, load(), &session).await.map_err(place)? {
            return Ok(reply);
        }
        link.renew(self.minion, &session).await.map_err(|problem| problem.error)?;
        self.exchange(command, load(), &link.session()).await.map_err(place)?.ok_or_else(|| {
            place(Error::protocol("the master refuses the request, even after a new sign-in"))
                .hint("its log says why; are the two clocks right?")
        })
    }

    async fn exchange(&mut self, command: &str, load: Map, session: &Session) -> Result<Option<Value>> {
        let Minion { config, credentials, .. } = self.minion;
        let mut requester = match self.requester.take() {
            Some(requester) => requester,
            None => Requester::connect(self.link.place.peer, config.auth_timeout).await?,
        };
        let (message, sent) = request::write(command, load, credentials, session)?;
        let reply = requester.ask(message, config.request_timeout).await?;
        self.requester = Some(requester);
        sent.read(&reply, credentials, session)
    }
}
