//! What all the hosts of a run share, and the way from a route to a connection.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::cache::{Cache, lock};
use super::config::{Config, LocalUser};
use super::connection::Backend;
use super::host_keys::HostKeys;
use super::jump::{self, Jumps};
use super::keys::{self, KeyFile, Keyring};
use super::login::Prompt;
use super::openssh::OpenSsh;
use super::route::{Router, TcpRules, Via};
use super::session::{LoginFailure, Session};
use super::socket::command::{Environment, Proxy};
use super::throttle::Throttle;
use super::{Connection, Login, Route, tcp};
use crate::base::{Error, ErrorKind, Result};

/// The pauses before a server that turned us away is tried again.
const RETRY_PAUSES_MS: [u64; 4] = [30, 100, 300, 600];

/// The longest pause before a server that says it is busy is tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct ClientSettings {
    /// Replaces both `~/.ssh/config` and `/etc/ssh/ssh_config`.
    pub config_file: Option<PathBuf>,
    /// The default key. It is made when it is to be deployed, or when a host has refused everything else.
    pub generated_key: PathBuf,
    /// For the passphrases of keys. `None` without a terminal.
    pub prompt: Option<Prompt>,
}

pub struct Client {
    router: Router,
    keyring: Keyring,
    host_keys: HostKeys,
    jumps: Jumps,
    throttles: Cache<String, Arc<Throttle>>,
    /// Shared by all hosts for which the ssh program logs in to a bastion.
    proxy_gate: Arc<Throttle>,
    generated: Arc<OnceLock<Result<()>>>,
    /// One question at a time.
    terminal: Arc<Mutex<()>>,
    /// Set in the keeper, which logs in for another process.
    pub(super) environment: Option<Environment>,
}

/// The last leg to a host, ready to be opened.
enum Approach<'a> {
    Tcp(&'a TcpRules, Vec<SocketAddr>),
    Command(&'a str),
    Jump(Arc<Session>),
}

impl Client {
    pub fn new(settings: ClientSettings) -> Result<Self> {
        let config = Config::load(settings.config_file.as_deref(), LocalUser::current())?;
        Ok(Self {
            router: Router { config, config_file: settings.config_file, generated_key: settings.generated_key },
            keyring: Keyring::new(settings.prompt),
            host_keys: HostKeys::default(),
            jumps: Jumps::default(),
            throttles: Cache::default(),
            proxy_gate: Arc::default(),
            generated: Arc::default(),
            terminal: Arc::default(),
            environment: None,
        })
    }

    /// Contacts nothing, but runs the commands of `Match exec`.
    pub fn route(&self, login: &Login) -> Result<Route> {
        self.router.route(login)
    }

    pub async fn connect(&self, route: &Route) -> Result<Connection> {
        if let Some(arguments) = &route.ssh_arguments {
            let throttle = match route.via {
                Via::Tcp(_) => self.throttles.get(format!("{}:{}", route.host, route.port), Arc::default),
                _ => self.proxy_gate.clone(),
            };
            let has_terminal = self.keyring.prompt.is_some() && self.environment.is_none();
            let program = OpenSsh::new(route, arguments, has_terminal, throttle, self.environment.clone())?;
            return Ok(Connection(Backend::OpenSsh(Box::new(program))));
        }
        let session = self.log_in(route).await;
        if route.credentials.generates_key
            && route.credentials.password.is_none()
            && session.as_ref().is_err_and(|error| error.kind == ErrorKind::LoginRefused)
        {
            // The hint tells the user to authorize it. Deploying it would report any failure to make it.
            let _ = in_thread(self.key_maker()).await;
        }
        Ok(Connection(Backend::Native(Box::new(session?))))
    }

    /// The line for `authorized_keys` that lets the route's own key in.
    pub fn public_key(&self, route: &Route) -> Result<String> {
        let no_key = || Error::config("there is no key file to deploy").hint("name one in `priv`");
        let path = route.credentials.own_key.as_ref().ok_or_else(no_key)?;
        if route.credentials.generates_key {
            self.key_maker()()?;
        }
        // The keyring remembers that a key which we have just made was missing.
        let file = match self.keyring.file(path)? {
            None => KeyFile::load(path)?.map(Arc::new),
            known => known,
        };
        let file = file.ok_or_else(|| Error::config(format!("the key {} does not exist", path.display())))?;
        let opened = || Some(file.open(route.credentials.passphrase.as_ref())?.private.public_key().clone());
        let line = file.public.clone().or_else(opened).and_then(|key| key.to_openssh().ok());
        line.map(|line| line.replace(char::is_control, " ")).ok_or_else(|| unreadable_public_key(path))
    }

    pub(super) fn prompt_and_generated_key(&self) -> (Option<Prompt>, PathBuf) {
        (self.keyring.prompt.clone(), self.router.generated_key.clone())
    }

    pub(super) fn host_key_records(&self, route: &Route) -> Result<Vec<(u16, Vec<u8>)>> {
        self.host_keys.verifier(&route.host_keys, &route.algorithms).map(|verifier| verifier.records())
    }

    fn key_maker(&self) -> impl FnOnce() -> Result<()> + Send + 'static {
        let (generated, path) = (self.generated.clone(), self.router.generated_key.clone());
        let LocalUser { name, machine, .. } = &self.router.config.local;
        let comment = format!("{name}@{machine}");
        move || generated.get_or_init(|| keys::generate(&path, &comment)).clone()
    }

    /// Boxed, because a jump host is logged in to in the same way.
    fn log_in<'a>(&'a self, route: &'a Route) -> BoxFuture<'a, Result<Session>> {
        Box::pin(async move {
            let (approach, server) = self.approach(route).await?;
            let throttle = self.throttles.get(server, Arc::default);
            let mut pauses = RETRY_PAUSES_MS.into_iter().map(Duration::from_millis);
            let start = Instant::now();
            loop {
                let place = throttle.enter(route.timeout).await?;
                match self.attempt(route, &approach).await {
                    Ok(session) => {
                        throttle.note_answer();
                        *lock(&session.place) = Some(place);
                        return Ok(session);
                    }
                    Err(LoginFailure::Final(error)) => return Err(error),
                    Err(LoginFailure::Silent(error)) => {
                        throttle.note_silence(route.timeout, &error);
                        return Err(error);
                    }
                    Err(LoginFailure::TurnedAway(error)) => {
                        if !throttle.narrow(place) {
                            tokio::time::sleep(pauses.next().ok_or(error)?).await;
                        }
                    }
                    Err(LoginFailure::Busy(error)) => {
                        if !throttle.narrow(place) {
                            let pause = pauses.next().unwrap_or(start.elapsed().min(LONGEST_PAUSE));
                            let left = route.timeout.checked_sub(start.elapsed()).ok_or(error)?;
                            tokio::time::sleep(pause.min(left)).await;
                        }
                    }
                    // No timeout, ours or the server's, runs while the user types.
                    Err(LoginFailure::Locked(file)) => {
                        drop(place);
                        self.ask_passphrase(file).await?;
                    }
                }
            }
        })
    }

    /// Also names the server, so that roster hosts which are one server share a gate.
    async fn approach<'a>(&self, route: &'a Route) -> Result<(Approach<'a>, String)> {
        Ok(match &route.via {
            Via::Tcp(rules) => {
                let addresses = tcp::resolve(route, rules).await?;
                let server = addresses.iter().min().map(ToString::to_string).unwrap_or_default();
                (Approach::Tcp(rules, addresses), server)
            }
            Via::Command(command) => (Approach::Command(command), command.clone()),
            Via::Jump(jump) => {
                let server = format!("{} {} {:?}", route.host, route.port, route.jumps());
                let bastion = self.jumps.share(jump, self.log_in(jump)).await?;
                lock(&bastion.place).take();
                (Approach::Jump(bastion), server)
            }
        })
    }

    async fn attempt(&self, route: &Route, approach: &Approach<'_>) -> Result<Session, LoginFailure> {
        let (_under_way, ended) = oneshot::channel::<()>();
        if matches!(approach, Approach::Command(command) if command.split(['/', ' ']).any(|word| word == "ssh")) {
            self.proxy_gate.enter(route.timeout).await?.hold_until(ended);
        }
        let verifier = self.host_keys.verifier(&route.host_keys, &route.algorithms)?;
        let deadline = Instant::now() + route.timeout;
        let mut is_near = false;
        let opening = async {
            match approach {
                Approach::Tcp(rules, addresses) => {
                    let stream = tcp::connect(route, rules, addresses).await?;
                    is_near = tcp::is_near(&stream);
                    Ok((tcp::for_ssh(stream), None))
                }
                Approach::Command(command) => {
                    Proxy::start(command, self.environment.as_ref()).map(|(stream, proxy)| (stream, Some(proxy)))
                }
                Approach::Jump(jump) => Ok((jump::tunnel(jump.clone(), route).await?, None)),
            }
        };
        let timed_out = |_| LoginFailure::Silent(tcp::unreachable(route, "Connection timed out"));
        let (stream, proxy) = timeout_at(deadline, opening).await.map_err(timed_out)??;
        match (Session::establish(stream, route, verifier, &self.keyring, deadline).await, proxy) {
            (Ok(mut session), proxy) => {
                (session.proxy, session.is_near) = (proxy, is_near);
                Ok(session)
            }
            (Err(LoginFailure::TurnedAway(error)), Some(proxy)) => {
                Err(proxy_ended(route, error, &proxy.complaint().await))
            }
            (Err(setback), _) => Err(setback),
        }
    }

    async fn ask_passphrase(&self, file: Arc<KeyFile>) -> Result<()> {
        let (prompt, terminal) = (self.keyring.prompt.clone(), self.terminal.clone());
        in_thread(move || {
            let _turn = lock(&terminal);
            file.ask(&prompt.ok_or_else(|| Error::config("there is no terminal to ask for a passphrase"))?);
            Ok(())
        })
        .await
    }
}

/// A command that explains itself is not run again, unless it too was turned away by a busy sshd.
fn proxy_ended(route: &Route, closed: Error, complaint: &str) -> LoginFailure {
    if complaint.is_empty() {
        return LoginFailure::TurnedAway(closed);
    }
    let error = tcp::unreachable(route, &format!("the ProxyCommand ended: {complaint}"));
    if complaint.contains("_exchange_identification") {
        LoginFailure::TurnedAway(error)
    } else {
        LoginFailure::Final(error)
    }
}

fn unreadable_public_key(path: &Path) -> Error {
    Error::config(format!("the key {0} is encrypted, and there is no {0}.pub", path.display()))
        .hint("set `priv_passwd`")
}

/// Unlike `spawn_blocking`, this does not keep the program from ending while a question waits for its answer.
async fn in_thread(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (done, outcome) = oneshot::channel();
    let _ = std::thread::Builder::new().spawn(move || done.send(work()));
    outcome.await.unwrap_or_else(|_| Err(Error::execution("cannot start a thread")))
}
