//! What may be used to log in to one host.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{Result, Secret};
use crate::ssh::config::{Line, Options, Tokens};
use crate::ssh::{Identity, Login, portable};

const DEFAULT_KEYS: [&str; 5] = ["id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Method {
    Key,
    Password,
    Interactive,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Credentials {
    /// In order of preference.
    pub methods: Vec<Method>,
    /// Salt's `priv`, or the generated key.
    #[serde(with = "portable")]
    pub own_key: Option<PathBuf>,
    pub generates_key: bool,
    /// `own_key`, then each `IdentityFile`.
    #[serde(with = "portable")]
    pub key_files: Vec<PathBuf>,
    /// `~/.ssh/id_*`, when no key is named.
    #[serde(with = "portable")]
    pub default_key_files: Vec<PathBuf>,
    /// For a jump host, the key of the host behind it, as a last resort.
    #[serde(with = "portable")]
    pub borrowed_key: Option<PathBuf>,
    #[serde(with = "portable")]
    pub certificate_files: Vec<PathBuf>,
    #[serde(with = "portable")]
    pub agent: Option<PathBuf>,
    pub identities_only: bool,
    pub passphrase: Option<Secret>,
    pub password: Option<Secret>,
}

impl Credentials {
    pub fn read(
        login: &Login,
        key: Option<PathBuf>,
        options: &Options,
        tokens: &Tokens,
        is_jump: bool,
    ) -> Result<Self> {
        let paths = |keyword| -> Result<Vec<_>> {
            options.all(keyword).filter(|line| !line.is("none")).map(|line| path(line, tokens)).collect()
        };
        let (own_key, borrowed_key) = if is_jump { (None, key) } else { (key, None) };
        let names_key =
            options.get("IdentityFile").is_some() || (!is_jump && matches!(login.identity, Identity::File(_)));
        let default_keys = DEFAULT_KEYS.iter().filter(|_| !names_key);
        let key_files: indexmap::IndexSet<_> = own_key.iter().cloned().chain(paths("IdentityFile")?).collect();
        Ok(Self {
            methods: methods(options)?,
            generates_key: !is_jump && login.identity == Identity::Generated,
            key_files: key_files.into_iter().collect(),
            own_key,
            default_key_files: default_keys.map(|name| tokens.local.home.join(".ssh").join(name)).collect(),
            borrowed_key,
            certificate_files: paths("CertificateFile")?,
            agent: options
                .get("IdentityAgent")
                .map_or_else(|| Ok(from_variable("SSH_AUTH_SOCK")), |line| agent_socket(line, tokens))?,
            identities_only: (login.identities_only && !is_jump) || options.flag("IdentitiesOnly", false)?,
            passphrase: login.passphrase.clone(),
            password: login.password.clone().filter(|_| !is_jump),
        })
    }
}

fn path(line: &Line, tokens: &Tokens) -> Result<PathBuf> {
    tokens.path(line.word()?).map_err(|error| error.at(&line.place))
}

fn from_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The agent that `IdentityAgent` or `ForwardAgent` names.
pub fn agent_socket(line: &Line, tokens: &Tokens) -> Result<Option<PathBuf>> {
    Ok(match line.word()? {
        "none" => None,
        name @ "SSH_AUTH_SOCK" => from_variable(name),
        word if word.starts_with('$') && !word.starts_with("${") => from_variable(&word[1..]),
        _ => Some(path(line, tokens)?),
    })
}

fn methods(options: &Options) -> Result<Vec<Method>> {
    let order = options.read("PreferredAuthentications", Line::word)?;
    let named = order.unwrap_or("publickey,password,keyboard-interactive").split(',').filter_map(|name| match name {
        "publickey" => Some((Method::Key, "PubkeyAuthentication")),
        "password" => Some((Method::Password, "PasswordAuthentication")),
        "keyboard-interactive" => Some((Method::Interactive, "KbdInteractiveAuthentication")),
        _ => None,
    });
    Ok(named.filter(|(_, switch)| !options.get(switch).is_some_and(Line::is_off)).map(|(method, _)| method).collect())
}
