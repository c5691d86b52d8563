//! One SSH connection of our own, from the first byte to the last.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::client::{Config, Handle};
use russh::{AlgorithmKind, SshId};
use tokio::time::{Instant, sleep, timeout_at};

use super::auth::{self, Failure};
use super::cache::lock;
use super::forward::{Address, Forward, Forwarding};
use super::handler::{Handler, Shared, lost};
use super::host_keys::{Admitted, Verifier};
use super::keys::{KeyFile, Keyring};
use super::socket::command::Proxy;
use super::socket::{CloseGuard, Socket, Stream};
use super::throttle::Place;
use super::{Channel, Route, USE_OPENSSH};
use crate::base::{Error, ErrorKind, Result};

const GOODBYE_WAIT: Duration = Duration::from_millis(200);
/// The pauses before a refused channel is asked for again: sshd frees the last one a moment after it has closed.
const CHANNEL_PAUSES_MS: [u64; 6] = [2, 10, 30, 80, 200, 400];
/// What sshd says past `MaxStartups`, or while `PerSourcePenalties` holds against us.
const BUSY_GREETINGS: [&str; 2] = ["Not allowed at this time", "Exceeded MaxStartups"];
/// Packets that may wait for one channel's reader, before the connection waits for it.
const CHANNEL_BACKLOG: usize = 64;

pub struct Terminal {
    /// As in `$TERM`.
    pub name: String,
    /// Columns and rows.
    pub size: (u16, u16),
    pub echoes: bool,
}

pub struct Session {
    pub handle: Handle<Handler>,
    pub host: String,
    pub host_key: Admitted,
    pub used_password: bool,
    environment: Vec<(String, String)>,
    shared: Arc<Shared>,
    close_guard: CloseGuard,
    pub proxy: Option<Proxy>,
    /// A round trip costs next to nothing.
    pub is_near: bool,
    /// sshd counts a login against `MaxStartups` until a moment after it has said yes; a channel shows that it has stopped.
    pub place: Mutex<Option<Place>>,
}

/// Why there is no session, by what can be done about it.
pub enum LoginFailure {
    /// Closed before the banner, as a busy sshd does.
    TurnedAway(Error),
    /// The same, and it said that this is for now.
    Busy(Error),
    /// No banner in time.
    Silent(Error),
    Locked(Arc<KeyFile>),
    Final(Error),
}

impl From<Error> for LoginFailure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl Session {
    pub async fn establish(
        stream: Box<dyn Stream>,
        route: &Route,
        verifier: Verifier,
        keyring: &Keyring,
        deadline: Instant,
    ) -> Result<Self, LoginFailure> {
        let (stream, close_guard) = Socket::new(stream);
        let shared = Arc::new(Shared::default());
        let config = Arc::new(config(route, &verifier));
        let exchange = russh::client::connect_stream(config, stream, Handler { verifier, shared: shared.clone() });
        let exchanged =
            timeout_at(deadline, exchange).await.map_err(|_| timed_out(route, &close_guard, "key exchange"))?;
        let host_key = shared.host_key.get().cloned().transpose()?;
        let mut handle = exchanged.map_err(|cause| no_handshake(route, &close_guard, cause))?;
        let host_key = host_key.ok_or_else(|| Error::new(ErrorKind::Handshake, "The server showed no host key"))?;

        let login = auth::log_in(&mut handle, route, keyring, host_key.key_change.is_none());
        let used_password =
            match timeout_at(deadline, login).await.map_err(|_| unanswered_login(route, &close_guard))? {
                Ok(used_password) => used_password,
                Err(Failure::Locked(file)) => return Err(LoginFailure::Locked(file)),
                Err(Failure::Refused(error)) => return Err(host_key.key_change.unwrap_or(error).into()),
                Err(Failure::HungUp(problems)) => {
                    return Err(host_key.key_change.unwrap_or_else(|| hung_up(route, &shared, problems)).into());
                }
            };
        let (host, environment) = (route.host.clone(), route.environment.clone());
        let session = Self {
            handle,
            host,
            host_key,
            used_password,
            environment,
            shared,
            close_guard,
            proxy: None,
            is_near: false,
            place: Mutex::default(),
        };
        match &session.host_key.key_change {
            Some(key_change) => {
                log::warn!("{} Going on, without passwords or forwards.", key_change.message.replace('\n', " "))
            }
            None => timeout_at(deadline, session.offer(&route.forwarding))
                .await
                .map_err(|_| timed_out(route, &session.close_guard, "port forwarding"))??,
        }
        Ok(session)
    }

    async fn offer(&self, forwarding: &Forwarding) -> Result<()> {
        if let Some(socket) = &forwarding.agent {
            let _ = self.shared.agent.set((socket.clone(), self.handle.agent_session_binding().cloned()));
        }
        for Forward { listen, target } in &forwarding.remote {
            let granted = match listen {
                Address::Unix(path) => self.handle.streamlocal_forward(path).await.map(|()| listen.clone()),
                Address::Tcp(address, port) => self.handle.tcpip_forward(address, (*port).into()).await.map(|chosen| {
                    Address::Tcp(address.clone(), if *port == 0 { chosen.try_into().unwrap_or(0) } else { *port })
                }),
            };
            let complaint = format!("remote port forwarding failed for {listen} on {}", self.host);
            match granted {
                Ok(listen) => lock(&self.shared.forwards).push(Forward { listen, target: target.clone() }),
                Err(_) if forwarding.required => return Err(Error::new(ErrorKind::Handshake, complaint)),
                Err(_) => log::warn!("{complaint}"),
            }
        }
        Ok(())
    }

    pub async fn exec(&self, command: &str, pty: bool) -> Result<Channel> {
        let silent = pty.then(|| Terminal { name: "dumb".into(), size: (0, 0), echoes: false });
        self.start(Some(command), silent.as_ref()).await
    }

    /// Without a command, the login shell. Waits for the channel, but not for the answers to its requests:
    /// `Channel::recv` meets those.
    pub async fn start(&self, command: Option<&str>, terminal: Option<&Terminal>) -> Result<Channel> {
        let started = async {
            let channel = self.open_channel().await?;
            lock(&self.place).take();
            if self.shared.agent.get().is_some() {
                channel.agent_forward(false).await?;
            }
            if let Some(Terminal { name, size: (columns, rows), echoes }) = terminal {
                let modes = [(russh::Pty::ECHO, u32::from(*echoes))];
                channel.request_pty(false, name, (*columns).into(), (*rows).into(), 0, 0, &modes).await?;
            }
            for (name, value) in &self.environment {
                channel.set_env(false, name, value).await?;
            }
            match command {
                Some(command) => channel.exec(true, command).await?,
                None => channel.request_shell(true).await?,
            }
            Ok(channel)
        };
        match started.await {
            Ok(channel) => Ok(Channel::native(channel, self.host.clone(), self.shared.clone(), self.is_near)),
            Err(russh::Error::ChannelOpenFailure(_)) => {
                Err(Error::new(ErrorKind::LoginRefused, format!("{} refused to open a session", self.host))
                    .hint("see MaxSessions in the host's sshd_config"))
            }
            Err(_) => Err(self.lost()),
        }
    }

    async fn open_channel(&self) -> Result<russh::Channel<russh::client::Msg>, russh::Error> {
        let mut pauses = CHANNEL_PAUSES_MS.into_iter();
        loop {
            match (self.handle.channel_open_session().await, pauses.next()) {
                (Err(russh::Error::ChannelOpenFailure(_)), Some(pause)) => sleep(Duration::from_millis(pause)).await,
                (opened, _) => return opened,
            }
        }
    }

    pub fn is_open(&self) -> bool {
        !self.handle.is_closed()
    }

    pub fn lost(&self) -> Error {
        lost(&self.host, &self.shared)
    }

    pub async fn close(mut self) {
        let goodbye = async {
            let _ = self.handle.disconnect(russh::Disconnect::ByApplication, "disconnected by user", "").await;
            self.close_guard.released().await;
        };
        let _ = tokio::time::timeout(GOODBYE_WAIT, goodbye).await;
    }
}

fn config(route: &Route, verifier: &Verifier) -> Config {
    let (interval, count) = route.keepalive.map(|(interval, count)| (interval, count.max(1))).unzip();
    Config {
        client_id: SshId::Standard(concat!("SSH-2.0-natron_", env!("CARGO_PKG_VERSION")).into()),
        preferred: route.algorithms.preferred(&verifier.recorded_types(), verifier.knows_an_authority()),
        keepalive_interval: interval,
        keepalive_max: count.unwrap_or(0) as usize,
        // No keepalive is sent while a write is stuck; this ends that.
        inactivity_timeout: interval
            .zip(count)
            .map(|(interval, count)| route.timeout + interval * count.saturating_add(2)),
        channel_buffer_size: CHANNEL_BACKLOG,
        // What ssh asks for with a 256-bit cipher.
        gex: russh::client::GexParams::new(2048, 8192, 8192).unwrap_or_default(),
        ..Config::default()
    }
}

fn timed_out(route: &Route, close_guard: &CloseGuard, step: &str) -> LoginFailure {
    let step = if close_guard.saw_banner() { step } else { "banner exchange" };
    let message =
        format!("Connection timed out during {step}\nConnection to {} port {} timed out", route.host, route.port);
    let error = Error::new(ErrorKind::Handshake, message);
    if close_guard.saw_banner() {
        LoginFailure::Final(error)
    } else {
        LoginFailure::Silent(with_greeting(error, close_guard))
    }
}

/// russh drops a server's request for a new password, so that looks like silence.
fn unanswered_login(route: &Route, close_guard: &CloseGuard) -> LoginFailure {
    match timed_out(route, close_guard, "login") {
        LoginFailure::Final(error) if route.credentials.password.is_some() => {
            error.hint("the host may want a new password, or an approval; log in once by hand").into()
        }
        other => other,
    }
}

fn with_greeting(error: Error, close_guard: &CloseGuard) -> Error {
    match close_guard.greeting() {
        greeting if greeting.is_empty() => error,
        greeting => error.hint(format!("it said {greeting:?} in place of an SSH banner; check `port`")),
    }
}

fn no_handshake(route: &Route, close_guard: &CloseGuard, cause: russh::Error) -> LoginFailure {
    let server = format!("{} port {}", route.host, route.port);
    let failed = |message| Error::new(ErrorKind::Handshake, message);
    match cause {
        _ if !close_guard.saw_banner() => {
            let closed = failed(format!("kex_exchange_identification: Connection closed by {server}"));
            match close_guard.greeting() {
                greeting if BUSY_GREETINGS.contains(&&*greeting) => LoginFailure::Busy(closed.hint(format!(
                    "sshd said {greeting:?} until the timeout; see MaxStartups and PerSourcePenalties in its configuration"
                ))),
                _ => LoginFailure::TurnedAway(with_greeting(closed, close_guard)),
            }
        }
        russh::Error::NoCommonAlgo { kind, theirs, .. } => {
            let (what, keyword) = match kind {
                AlgorithmKind::Kex => ("key exchange method", "KexAlgorithms"),
                AlgorithmKind::Key => ("host key type", "HostKeyAlgorithms"),
                AlgorithmKind::Cipher => ("cipher", "Ciphers"),
                AlgorithmKind::Mac => ("MAC", "MACs"),
                AlgorithmKind::Compression => ("compression method", "Compression"),
            };
            let offer: String = theirs.join(",").escape_debug().take(1000).collect();
            failed(format!("Unable to negotiate with {server}: no matching {what} found. Their offer: {offer}"))
                .hint(format!("allow one with `{keyword}=+NAME` in ssh_options, or {USE_OPENSSH}"))
                .into()
        }
        russh::Error::IO(_) | russh::Error::Disconnect => failed(format!("Connection closed by {server}")).into(),
        other => failed(format!("The key exchange with {server} failed: {other}")).into(),
    }
}

fn hung_up(route: &Route, shared: &Shared, mut cures: Vec<String>) -> Error {
    let reason = shared.ending.get().map_or("Connection closed", String::as_str);
    let message = format!("{}@{}: Disconnected while logging in: {reason}", route.user, route.host);
    let was_refused = reason.to_lowercase().contains("authentication");
    if was_refused {
        cures.push("name the right key in `priv`, and set `identities_only: true`".to_owned());
    }
    let kind = if was_refused { ErrorKind::LoginRefused } else { ErrorKind::ConnectionLost };
    crate::base::Details { kind, message, hint: Some(cures.join("; ")).filter(|hint| !hint.is_empty()), cause: None }
        .into()
}
