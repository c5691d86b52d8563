//! Everything that decides how one host is reached: Salt's settings, then `ssh_options`, then the ssh configuration.

mod openssh;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::algorithms::Algorithms;
use super::config::{Config, Line, Options, Query, Tokens, expand_variables};
use super::credentials::Credentials;
use super::forward::Forwarding;
use super::host_keys::HostKeyRules;
use super::login::Hop;
use super::{HostKeyPolicy, Identity, Login, Transport};
use crate::base::{Error, Result, ssh_pattern};

/// Salt's defaults.
const DEFAULT_USER: &str = "root";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(65);
const DEFAULT_KEEPALIVE: (Duration, u32) = (Duration::from_secs(60), 3);
/// Longer waits mean "for ever", and would overflow the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);
const MAX_JUMPS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Route {
    /// The real name or address, which an alias stands for.
    pub host: String,
    pub port: u16,
    pub user: String,
    /// How often a silent host is asked for a sign of life, and how many times it may fail to answer.
    pub keepalive: Option<(Duration, u32)>,
    pub(super) timeout: Duration,
    pub(super) via: Via,
    pub(super) algorithms: Algorithms,
    pub(super) host_keys: HostKeyRules,
    pub(super) credentials: Credentials,
    /// A route with forwards is not kept.
    #[serde(skip)]
    pub(super) forwarding: Forwarding,
    /// Also where the system's ssh sets them up, and `forwarding` is empty.
    pub(super) has_forwards: bool,
    pub(super) environment: Vec<(String, String)>,
    /// Set if the system's ssh is to connect. It reads the configuration for itself.
    pub(super) ssh_arguments: Option<Vec<String>>,
    /// Set with those: that ssh acts on lines which nothing above reflects.
    pub(super) config_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Via {
    Tcp(TcpRules),
    Command(String),
    Jump(Box<Route>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TcpRules {
    pub ipv4: bool,
    pub ipv6: bool,
    pub bind: Option<IpAddr>,
    pub attempts: u32,
}

impl Route {
    /// The jump hosts as `user@host:port`, nearest first.
    pub fn jumps(&self) -> Vec<String> {
        let Via::Jump(jump) = &self.via else { return Vec::new() };
        let host = if jump.host.contains(':') { format!("[{}]", jump.host) } else { jump.host.clone() };
        [jump.jumps(), vec![format!("{}@{host}:{}", jump.user, jump.port)]].concat()
    }

    /// The command that reaches this host, or its first jump host.
    pub fn proxy_command(&self) -> Option<&str> {
        match &self.via {
            Via::Tcp(_) => None,
            Via::Command(command) => Some(command),
            Via::Jump(jump) => jump.proxy_command(),
        }
    }

    pub fn host_key_policy(&self) -> HostKeyPolicy {
        self.host_keys.policy
    }

    /// The key files that Salt's settings and the ssh configuration name, in the order in which they are offered.
    pub fn identity_files(&self) -> &[PathBuf] {
        &self.credentials.key_files
    }
}

pub struct Router {
    pub config: Config,
    pub config_file: Option<PathBuf>,
    pub generated_key: PathBuf,
}

impl Router {
    pub fn route(&self, login: &Login) -> Result<Route> {
        let options = login.options.iter().filter_map(|option| parse_option(option).transpose());
        let options = options.collect::<Result<Vec<_>>>()?;
        let (user, port) = (login.user.as_deref(), login.port);
        let query = Query { alias: &login.host, user, port, default_user: DEFAULT_USER, options: &options };
        let mut route = self.resolve(login, &query, 0)?;
        if login.transport == Transport::OpenSsh {
            route.ssh_arguments = Some(openssh::arguments(login, &route, self.config_file.as_deref()));
            route.config_digest = Some(self.config.digest.clone());
        }
        Ok(route)
    }

    /// `depth` counts the hops from here to the roster's host.
    fn resolve(&self, login: &Login, query: &Query, depth: usize) -> Result<Route> {
        let (host, options) = self.config.resolve(query)?;
        let is_native = login.transport == Transport::Native;
        if is_native {
            options.refuse_unsupported()?;
        }
        let port = query.port.or(options.read("Port", Line::port)?).unwrap_or(22);
        let user = query.user.or(options.read("User", Line::word)?).unwrap_or(query.default_user);
        let mut tokens = Tokens {
            local: &self.config.local,
            alias: query.alias,
            host: &host,
            port,
            user,
            key_alias: options.read("HostKeyAlias", Line::word)?,
            jump: options.get("ProxyJump").filter(|line| !line.is("none")).map_or("", |line| &line.words[0]),
        };
        let expand = |line: &Line| expand_variables(&tokens.text(user)?).map_err(|error| error.at(&line.place));
        let expanded = options.get("User").filter(|_| query.user.is_none()).map(expand).transpose()?;
        let user = expanded.as_deref().unwrap_or(user);
        tokens.user = user;
        let own_key = match &login.identity {
            Identity::Generated => Some(self.generated_key.clone()),
            Identity::File(path) => Some(tokens.path(&path.to_string_lossy()).unwrap_or_else(|_| path.clone())),
            Identity::Agent => None,
        };
        let is_jump = depth > 0;
        let configured_timeout = options.read("ConnectTimeout", Line::time)?.filter(|limit| !limit.is_zero());
        Ok(Route {
            keepalive: keepalive(login, &options)?,
            timeout: login.timeout.or(configured_timeout).unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_WAIT),
            via: self.via(login, &options, &tokens, depth)?,
            algorithms: if is_native { Algorithms::read(&options)? } else { Algorithms::default() },
            host_keys: HostKeyRules::read(login, &options, &tokens, is_jump)?,
            credentials: Credentials::read(login, own_key, &options, &tokens, is_jump)?,
            forwarding: if is_jump || !is_native {
                Forwarding::default()
            } else {
                Forwarding::read(login, &options, &tokens)?
            },
            has_forwards: !is_jump && Forwarding::is_asked_for(login, &options),
            environment: environment(&options)?,
            ssh_arguments: None,
            config_digest: None,
            user: user.to_owned(),
            port,
            host,
        })
    }

    fn via(&self, login: &Login, options: &Options, tokens: &Tokens, depth: usize) -> Result<Via> {
        if let Some(line) = options.get("ProxyCommand").filter(|line| !line.is("none")) {
            return tokens.command(&line.rest).map(Via::Command).map_err(|error| error.at(&line.place));
        }
        let Some(line) = options.get("ProxyJump").filter(|line| !line.is("none")) else {
            return tcp_rules(options).map(Via::Tcp);
        };
        if depth >= MAX_JUMPS {
            let complaint = format!("leads in a circle, or through more than {MAX_JUMPS} hosts");
            return Err(line.fault(&complaint).hint("give the jump host `ProxyJump none`, in a block above this one"));
        }
        // Like ssh, reach the last hop, and tell it to come through the others.
        let chain = tokens.text(line.word()?).map_err(|error| error.at(&line.place))?;
        let (earlier, last) = chain.rsplit_once(',').map_or((None, &*chain), |(earlier, last)| (Some(earlier), last));
        let hop = Hop::parse(last).ok_or_else(|| line.expected("[user@]host[:port], or several with commas"))?;
        let earlier = earlier.map(|earlier| Line { words: vec![earlier.to_owned()], ..line.clone() });
        let query = Query {
            alias: hop.host,
            user: hop.user,
            port: hop.port,
            default_user: &self.config.local.name,
            options: earlier.as_slice(),
        };
        Ok(Via::Jump(Box::new(self.resolve(login, &query, depth + 1)?)))
    }
}

fn parse_option(option: &str) -> Result<Option<Line>> {
    let place = "ssh_options";
    if option.trim().contains(['\n', '\0']) {
        return Err(Error::config("an option must be one line").at(place));
    }
    match Line::parse(option, place.to_owned())? {
        Some(line) if matches!(line.keyword.as_str(), "Host" | "Match" | "Include") => {
            Err(line.fault("belongs in an ssh configuration file"))
        }
        Some(line) if line.keyword.starts_with('-') => {
            Err(line.fault("is a flag of ssh's, not an option").hint("write each item as `Name=value`, without -o"))
        }
        line => Ok(line),
    }
}

fn keepalive(login: &Login, options: &Options) -> Result<Option<(Duration, u32)>> {
    let configured = options.read("ServerAliveInterval", Line::time)?;
    let interval = match login.keepalive {
        Some(false) => configured,
        _ => login.keepalive_interval.or(configured).or(Some(DEFAULT_KEEPALIVE.0)),
    };
    let count = login.keepalive_count_max.or(options.read("ServerAliveCountMax", Line::number)?);
    let interval = interval.filter(|interval| !interval.is_zero()).map(|interval| interval.min(LONGEST_WAIT));
    Ok(interval.zip(count.or(Some(DEFAULT_KEEPALIVE.1))))
}

fn tcp_rules(options: &Options) -> Result<TcpRules> {
    let families = |word: &str| match word {
        "any" => Some((true, true)),
        "inet" => Some((true, false)),
        "inet6" => Some((false, true)),
        _ => None,
    };
    let (ipv4, ipv6) =
        options.read("AddressFamily", |line| line.parsed("any, inet or inet6", families))?.unwrap_or((true, true));
    Ok(TcpRules {
        ipv4,
        ipv6,
        bind: options.read("BindAddress", |line| line.parsed("an IP address", |word| word.parse().ok()))?,
        attempts: options.read("ConnectionAttempts", Line::number)?.unwrap_or(1),
    })
}

fn environment(options: &Options) -> Result<Vec<(String, String)>> {
    let mut sent: Vec<&str> = Vec::new();
    for word in options.all("SendEnv").flat_map(|line| &line.words) {
        match word.strip_prefix('-') {
            Some(withdrawn) => sent.retain(|earlier| !ssh_pattern::matches(withdrawn, earlier)),
            None => sent.push(word),
        }
    }
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut variables: Vec<_> = own.filter(|(name, _)| ssh_pattern::list_matches(sent.iter().copied(), name)).collect();
    if let Some(line) = options.get("SetEnv") {
        for word in &line.words {
            let (name, value) = word.split_once('=').ok_or_else(|| line.expected("NAME=value"))?;
            variables.push((name.to_owned(), expand_variables(value).map_err(|error| error.at(&line.place))?));
        }
    }
    Ok(variables)
}
