//! Signing in to one master, and asking it things.

use std::net::SocketAddr;
use std::rc::Rc;

use super::clock::up_to;
use super::config::{Config, Master};
use super::link::{Link, Place, Problem};
use super::state::Minion;
use super::status::State;
use crate::base::{Error, ErrorKind, Map, Result, Value};
use crate::host::Observer;
use crate::pki;
use crate::transport::sign_in::{Answer, Session, SignIn};
use crate::transport::sockets::{Requester, Subscriber};
use crate::transport::{Credentials, publish, request};

/// Tries each address of the name, which is looked up anew, since a master may move.
pub async fn reach(config: &Config, master: &Master) -> Result<(Place, Requester), Problem> {
    let (host, prefers_ipv6) = (master.host.clone(), config.prefers_ipv6);
    let addresses = match host.parse() {
        Ok(address) => vec![address],
        Err(_) => tokio::task::spawn_blocking(move || Observer.resolve(&host, prefers_ipv6)).await.unwrap_or_default(),
    };
    let mut first_problem = None;
    for address in addresses {
        let place =
            Place { name: master.name.clone(), host: master.host.clone(), peer: SocketAddr::new(address, master.port) };
        match connect(config, &place).await {
            Ok(requester) => return Ok((place, requester)),
            Err(error) => drop(first_problem.get_or_insert(place.lost(error))),
        }
    }
    Err(first_problem.unwrap_or_else(|| {
        let message = format!("master {} port {}: the name does not resolve", master.host, master.port);
        Problem { state: State::Connecting, address: None, error: Error::new(ErrorKind::Unreachable, message) }
    }))
}

async fn connect(config: &Config, place: &Place) -> Result<Requester> {
    Requester::connect(&config.connector, (&place.host, place.peer), config.auth_timeout).await
}

pub async fn subscribe(config: &Config, own: &Credentials, place: &Place, session: &Session) -> Result<Subscriber> {
    let (proof, times) = (publish::proof(own, session)?, [config.auth_timeout, config.alive_interval]);
    Subscriber::connect(&config.connector, (&place.host, place.peer), &proof, times).await
}

pub async fn sign_in(minion: &Minion, place: &Place, requester: &mut Requester) -> Result<Session, Problem> {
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

/// Requests that follow each other on a connection of their own, so that a slow one holds up no other task.
pub struct MasterClient<'a> {
    pub minion: &'a Minion,
    pub link: &'a Link,
    pub requester: Option<Requester>,
}

impl<'a> MasterClient<'a> {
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
            None => connect(config, &self.link.place).await?,
        };
        let (message, sent) = request::write(command, load, credentials, session)?;
        let reply = requester.ask(message, config.request_timeout).await?;
        self.requester = Some(requester);
        sent.read(&reply, credentials, session)
    }
}

impl Link {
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
            let requester = connect(&minion.config, &self.place).await;
            sign_in(minion, &self.place, &mut requester.map_err(|error| self.place.lost(error))?).await
        };
        renewal.await.map(|session| self.replace_session(session)).inspect_err(|problem| {
            self.fault.replace(Some(problem.clone()));
            self.faulted.notify_one();
        })
    }
}
