//! How to reach one host, as far as Salt's own settings say.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Result, Secret};

/// What is `None` here falls to `options`, then to the ssh configuration, then to a default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Login {
    /// A name, an address, or an alias in the ssh configuration.
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub identity: Identity,
    pub passphrase: Option<Secret>,
    pub identities_only: bool,
    /// Limits connecting and logging in, nothing after.
    pub timeout: Option<Duration>,
    pub keepalive: Option<bool>,
    pub keepalive_interval: Option<Duration>,
    pub keepalive_count_max: Option<u32>,
    /// Each item is one OpenSSH option, as after `-o`.
    pub options: Vec<String>,
    /// Each item is one forward, as after `-R`.
    pub remote_forwards: Vec<String>,
    pub host_keys: Option<HostKeyPolicy>,
    pub known_hosts_file: Option<PathBuf>,
    pub transport: Transport,
}

/// Salt's `priv`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Identity {
    /// natron's generated key, beside whatever the agent and the ssh configuration offer.
    #[default]
    Generated,
    File(PathBuf),
    /// `priv: agent-forwarding`: no key file of ours.
    Agent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HostKeyPolicy {
    Strict,
    /// `--accept-new-host-keys`
    AcceptNew,
    /// `-i`: records a new key; with a changed one, only key login goes on.
    Ignore,
    /// `--no-host-keys`: neither checks nor records.
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Transport {
    #[default]
    Native,
    /// The system's `ssh` program.
    OpenSsh,
}

/// One item of `ProxyJump`.
#[derive(Debug, PartialEq)]
pub struct Hop<'a> {
    pub user: Option<&'a str>,
    pub host: &'a str,
    pub port: Option<u16>,
}

impl<'a> Hop<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix("ssh://").map_or(text, |uri| uri.trim_end_matches('/'));
        let (user, address) = text.rsplit_once('@').map_or((None, text), |(user, address)| (Some(user), address));
        let (host, port) = match address.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => address.split_at(address.find(':').unwrap_or(address.len())),
        };
        let port = match port {
            "" => None,
            _ => Some(port.strip_prefix(':')?.parse().ok().filter(|port| *port != 0)?),
        };
        (!host.is_empty() && !host.starts_with('-') && user != Some("")).then_some(Self { user, host, port })
    }
}

/// Asks the user for a secret. It may block.
pub type Prompt = Arc<dyn Fn(&str) -> Result<Secret> + Send + Sync>;
