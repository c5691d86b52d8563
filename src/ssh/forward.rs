//! What a host may reach on our side: forwarded ports and sockets, and the agent.

use std::fmt;
use std::path::PathBuf;

use russh::client::{ChannelOpenHandle, Msg};
use tokio::net::{TcpStream, UnixStream};

use super::config::{Options, Tokens};
use super::credentials::agent_socket;
use super::socket::Stream;
use super::{Login, USE_OPENSSH};
use crate::base::{Error, Result, text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Forwarding {
    pub remote: Vec<Forward>,
    /// `ExitOnForwardFailure`
    pub required: bool,
    pub agent: Option<PathBuf>,
}

impl Forwarding {
    pub fn is_asked_for(login: &Login, options: &Options) -> bool {
        let has_ports = !login.remote_forwards.is_empty() || options.get("RemoteForward").is_some();
        (has_ports && options.flag("ClearAllForwardings", false) != Ok(true))
            || options.get("ForwardAgent").is_some_and(|line| !line.is_off())
    }

    pub fn read(login: &Login, options: &Options, tokens: &Tokens) -> Result<Self> {
        let own = login.remote_forwards.iter().map(|spec| (spec.clone(), "remote_port_forwards"));
        let configured = options.all("RemoteForward").map(|line| (line.words.join(":"), line.place.as_str()));
        let parse = |(spec, place): (String, &str)| {
            tokens.text(&spec).and_then(|spec| Forward::parse(&spec)).map_err(|error| error.at(place))
        };
        let is_cleared = options.flag("ClearAllForwardings", false)?;
        let agent = match options.get("ForwardAgent").map(|line| (line, line.flag())) {
            None | Some((_, Ok(false))) => None,
            Some((_, Ok(true))) => match options.get("IdentityAgent") {
                Some(line) => agent_socket(line, tokens)?,
                None => std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
            },
            Some((line, Err(_))) => agent_socket(line, tokens)?,
        };
        Ok(Self {
            remote: own.chain(configured).filter(|_| !is_cleared).map(parse).collect::<Result<_>>()?,
            required: options.flag("ExitOnForwardFailure", false)?,
            agent,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Forward {
    /// On the host.
    pub listen: Address,
    /// On our side.
    pub target: Address,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Tcp(String, u16),
    Unix(String),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) => write!(f, "{host} port {port}"),
            Self::Unix(path) => f.write_str(path),
        }
    }
}

impl Forward {
    /// What follows `ssh -R`.
    pub fn parse(spec: &str) -> Result<Self> {
        let mut in_brackets = false;
        let is_separator = |c| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            c == ':' && !in_brackets
        };
        let fields: Vec<_> = spec.split(is_separator).map(|field| field.trim_matches(['[', ']'])).collect();
        let tcp = |host: &str, port: &str| Some(Address::Tcp(host.to_owned(), port.parse().ok()?));
        let listener = |fields: &[&str]| match *fields {
            [path] if path.contains('/') => Some(Address::Unix(path.to_owned())),
            [port] => tcp("localhost", port),
            ["*", port] => tcp("", port),
            [address, port] => tcp(address, port),
            _ => None,
        };
        let ends = match &fields[..] {
            [listen @ .., path] if path.contains('/') => listener(listen).zip(Some(Address::Unix(path.to_string()))),
            [listen @ .., host, port] if !host.is_empty() && *port != "0" => listener(listen).zip(tcp(host, port)),
            _ => None,
        };
        let shown = spec.escape_debug();
        match ends {
            Some((listen, target)) => Ok(Self { listen, target }),
            None if matches!(listener(&fields), Some(Address::Tcp(..))) => {
                Err(Error::unsupported(format!("'{shown}' is a SOCKS forward, which is not supported"))
                    .hint(format!("write [address:]port:host:port, or {USE_OPENSSH}")))
            }
            None => Err(Error::config(format!("'{shown}' is not a forward")).hint("write [address:]port:host:port")),
        }
    }
}

impl Address {
    pub async fn connect(self) -> Result<Box<dyn Stream>> {
        let stream: std::io::Result<Box<dyn Stream>> = match &self {
            Self::Tcp(host, port) => TcpStream::connect((host.as_str(), *port)).await.map(|tcp| Box::new(tcp) as _),
            Self::Unix(path) => UnixStream::connect(path).await.map(|unix| Box::new(unix) as _),
        };
        stream.map_err(|cause| Error::execution(format!("cannot forward to {self}: {}", text::os_error(&cause))))
    }
}

/// Joins a channel that the host opened to something on our side.
pub fn serve<S: Stream>(
    channel: russh::Channel<Msg>,
    reply: ChannelOpenHandle,
    local: impl Future<Output = Result<S>> + Send + 'static,
) {
    tokio::spawn(async move {
        match local.await {
            Ok(mut local) => {
                reply.accept().await;
                let _ = tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut local).await;
            }
            Err(error) => {
                log::warn!("{error}");
                reply.reject(russh::ChannelOpenFailure::ConnectFailed).await;
            }
        }
    });
}
