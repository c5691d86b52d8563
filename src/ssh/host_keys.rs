//! Decides whether a host is the one that it claims to be.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use russh::keys::{Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};
use serde::{Deserialize, Serialize};

use super::algorithms::Algorithms;
use super::cache::Cache;
use super::config::{Line, Options, Tokens};
use super::known_hosts::{Entry, KnownHosts, fingerprint};
use super::{HostKeyPolicy, Login};
use crate::base::known_hosts::Marker;
use crate::base::{Error, ErrorKind, Result, ssh_pattern};
use crate::ssh::portable;

const USER_FILES: [&str; 2] = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const SYSTEM_FILES: [&str; 2] = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];
const LEAST_RSA_BITS: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostKeyRules {
    pub policy: HostKeyPolicy,
    /// `HostKeyAlias`, or the host.
    pub host: String,
    /// What the host is filed under.
    pub name: String,
    /// New keys go to the first.
    #[serde(with = "portable")]
    pub user_files: Vec<PathBuf>,
    #[serde(with = "portable")]
    pub system_files: Vec<PathBuf>,
    pub hash_names: bool,
    pub least_rsa_bits: u32,
}

impl HostKeyRules {
    /// Salt's settings replace the configuration's for a roster host, and only add to them for a jump host.
    pub fn read(login: &Login, options: &Options, tokens: &Tokens, is_jump: bool) -> Result<Self> {
        let configured = options.read("StrictHostKeyChecking", policy)?;
        let chosen = if is_jump { configured.or(login.host_keys) } else { login.host_keys.or(configured) };
        let is_local = tokens.host == "localhost" || tokens.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_direct = !options.is_on("ProxyJump") && !options.is_on("ProxyCommand");
        let is_exempt = options.flag("NoHostAuthenticationForLocalhost", false)? && is_local && is_direct;

        let files = |keyword, default: [&str; 2]| match options.get(keyword) {
            Some(line) if line.is("none") => Ok(Vec::new()),
            Some(line) => line.words.iter().map(|word| tokens.path(word).map_err(|e| e.at(&line.place))).collect(),
            None => default.iter().map(|path| tokens.path(path)).collect::<Result<Vec<_>>>(),
        };
        let mut user_files: Vec<_> = login.known_hosts_file.iter().cloned().collect();
        if user_files.is_empty() || is_jump {
            user_files.extend(files("UserKnownHostsFile", USER_FILES)?);
        }
        let host = tokens.key_alias.unwrap_or(tokens.host).to_ascii_lowercase();
        let shows_port = tokens.key_alias.is_none() && tokens.port != 22;
        Ok(Self {
            policy: if is_exempt { HostKeyPolicy::Off } else { chosen.unwrap_or(HostKeyPolicy::Strict) },
            name: if shows_port { format!("[{host}]:{}", tokens.port) } else { host.clone() },
            host,
            user_files,
            system_files: files("GlobalKnownHostsFile", SYSTEM_FILES)?,
            hash_names: options.flag("HashKnownHosts", false)?,
            least_rsa_bits: options.read("RequiredRSASize", Line::number)?.unwrap_or(0).max(LEAST_RSA_BITS),
        })
    }
}

fn policy(line: &Line) -> Result<HostKeyPolicy> {
    line.parsed("yes, no, ask or accept-new", |word| match word {
        "yes" | "true" | "ask" => Some(HostKeyPolicy::Strict),
        "accept-new" => Some(HostKeyPolicy::AcceptNew),
        "no" | "false" | "off" => Some(HostKeyPolicy::Ignore),
        _ => None,
    })
}

/// A name is tried against every hashed line, so hosts must not wait for each other's look-ups.
type SharedFile = Arc<RwLock<KnownHosts>>;

/// The known_hosts files of a run, each read once.
#[derive(Default)]
pub struct HostKeys(Cache<PathBuf, Result<SharedFile>>);

impl HostKeys {
    pub fn verifier(&self, rules: &HostKeyRules, algorithms: &Algorithms) -> Result<Verifier> {
        let paths = rules.user_files.iter().chain(&rules.system_files).filter(|_| rules.policy != HostKeyPolicy::Off);
        let files = paths.map(|path| self.file(path)).collect::<Result<Vec<_>>>()?;
        let find = |name| {
            files
                .iter()
                .flat_map(|file| file.read().unwrap_or_else(PoisonError::into_inner).find(name))
                .collect::<Vec<_>>()
        };
        Ok(Verifier {
            entries: find(&rules.name),
            portless: if rules.name == rules.host { Vec::new() } else { find(&rules.host) },
            record_in: files.first().filter(|_| !rules.user_files.is_empty()).cloned(),
            authority_algorithms: algorithms.authorities.clone(),
            rules: rules.clone(),
        })
    }

    fn file(&self, path: &Path) -> Result<SharedFile> {
        self.0.get(path.to_owned(), || Ok(Arc::new(RwLock::new(KnownHosts::load(path)?))))
    }
}

/// A host that the login may go on with.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub fingerprint: String,
    /// The key has changed, and `-i` lets that pass. The host must then get no secret.
    pub key_change: Option<Error>,
}

pub struct Verifier {
    rules: HostKeyRules,
    entries: Vec<Entry>,
    /// Like ssh, we accept a key that is filed without the port, but do not hold another one against the host.
    portless: Vec<Entry>,
    record_in: Option<SharedFile>,
    authority_algorithms: Vec<&'static str>,
}

impl Verifier {
    pub fn recorded_types(&self) -> Vec<&str> {
        self.vouching().map(|entry| entry.key_type.as_str()).collect()
    }

    /// All that is on file for the host, wherever in the files it stands.
    pub fn records(&self) -> Vec<(u16, Vec<u8>)> {
        self.entries.iter().chain(&self.portless).map(|entry| (entry.marker as u16, entry.key.clone())).collect()
    }

    pub fn knows_an_authority(&self) -> bool {
        self.marked(Marker::Authority).next().is_some()
    }

    pub fn verify(&self, shown: &PublicKeyOrCertificate) -> Result<Admitted> {
        let public = shown.public_key();
        let key = wire_form(&public);
        let admitted = |key_change| Ok(Admitted { fingerprint: fingerprint(&key), key_change });
        if let Some(bits) = public.key_data().rsa().map(|rsa| rsa.key_size())
            && bits < self.rules.least_rsa_bits
        {
            let least = self.rules.least_rsa_bits;
            let message = format!("The RSA host key of {} has {bits} bits; {least} are required", self.rules.name);
            return Err(Error::new(ErrorKind::Handshake, message));
        }
        if self.rules.policy == HostKeyPolicy::Off {
            return admitted(None);
        }
        let authority = shown.certificate().map(|certificate| wire_form(&certificate.signature_key().clone().into()));
        if let Some(entry) = self.marked(Marker::Revoked).find(|e| e.key == key || Some(&e.key) == authority.as_ref()) {
            return Err(self.revoked(entry));
        }
        let certified = shown.certificate().zip(authority).map(|(certificate, by)| self.certifies(certificate, &by));
        if certified == Some(Ok(())) || self.vouching().any(|entry| entry.key == key) {
            return admitted(None);
        }

        let key_type = public.algorithm().to_string();
        let mut recorded = self.entries.clone();
        recorded.retain(|entry| entry.marker == Marker::Plain);
        if recorded.is_empty() {
            if self.rules.policy == HostKeyPolicy::Strict {
                return Err(self.unknown(&key_type, &key, certified.and_then(Result::err)));
            }
            recorded = self.record(&key_type, &key);
        }
        if recorded.iter().any(|entry| entry.key == key) {
            return admitted(None);
        }
        match recorded.iter().find(|entry| entry.key_type == key_type).or(recorded.first()) {
            None => admitted(None),
            Some(old) if self.rules.policy == HostKeyPolicy::Ignore => {
                admitted(Some(self.changed(old, &key_type, &key)))
            }
            Some(old) => Err(self.changed(old, &key_type, &key)),
        }
    }

    fn marked(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.portless).filter(move |entry| entry.marker == marker)
    }

    fn vouching(&self) -> impl Iterator<Item = &Entry> {
        let has_own = self.entries.iter().any(|entry| entry.marker == Marker::Plain);
        (if has_own { &self.entries } else { &self.portless }).iter().filter(|entry| entry.marker == Marker::Plain)
    }

    fn certifies(&self, certificate: &Certificate, authority: &[u8]) -> Result<(), &'static str> {
        let names = certificate.valid_principals();
        let checks = [
            (self.marked(Marker::Authority).any(|entry| entry.key == authority), "is from an unknown authority"),
            (certificate.cert_type().is_host(), "is not a host certificate"),
            (
                self.authority_algorithms.contains(&certificate.signature().algorithm().as_str()),
                "is signed with an algorithm that CASignatureAlgorithms leaves out",
            ),
            (
                certificate.validate([&certificate.signature_key().fingerprint(HashAlg::Sha256)]).is_ok(),
                "has expired, is not valid yet, or is badly signed",
            ),
            (
                names.is_empty() || names.iter().any(|name| ssh_pattern::matches(name, &self.rules.host)),
                "is for another name",
            ),
            (certificate.critical_options().is_empty(), "has critical options"),
        ];
        checks.into_iter().try_for_each(|(holds, flaw)| if holds { Ok(()) } else { Err(flaw) })
    }

    /// Returns the keys now on record, since another login may have come first.
    fn record(&self, key_type: &str, key: &[u8]) -> Vec<Entry> {
        let Some(file) = &self.record_in else { return Vec::new() };
        let mut file = file.write().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = file.record(&self.rules.name, key_type, key, self.rules.hash_names) {
            log::warn!("{error}");
        }
        file.find(&self.rules.name).into_iter().filter(|entry| entry.marker == Marker::Plain).collect()
    }

    fn unknown(&self, key_type: &str, key: &[u8], flaw: Option<&str>) -> Error {
        let flaw = flaw.map(|flaw| format!(" Its certificate {flaw}.")).unwrap_or_default();
        let (name, fingerprint) = (&self.rules.name, fingerprint(key));
        let message = format!(
            "The authenticity of host '{name}' can't be established.{flaw}\nIts {key_type} key is {fingerprint}."
        );
        Error::new(ErrorKind::HostKeyUnknown, message)
            .hint("if that is the right key, run again with --accept-new-host-keys (or -i) to record it")
    }

    fn changed(&self, old: &Entry, key_type: &str, key: &[u8]) -> Error {
        let name = &self.rules.name;
        let message = format!(
            "REMOTE HOST IDENTIFICATION HAS CHANGED for {name}.\nIt shows the {key_type} key {}.\n{} has the {} key {}.",
            fingerprint(key),
            old.place(),
            old.key_type,
            fingerprint(&old.key),
        );
        let removal = format!("ssh-keygen -f '{}' -R '{name}'", old.file.display());
        Error::new(ErrorKind::HostKeyChanged, message)
            .hint(format!("if the host was given a new key, run `{removal}`, then use --accept-new-host-keys"))
    }

    fn revoked(&self, entry: &Entry) -> Error {
        let (name, fingerprint, place) = (&self.rules.name, fingerprint(&entry.key), entry.place());
        Error::new(
            ErrorKind::HostKeyRevoked,
            format!("Host {name} relies on the key {fingerprint}, revoked at {place}."),
        )
        .hint("give the host a new key or certificate")
    }
}

fn wire_form(key: &PublicKey) -> Vec<u8> {
    key.to_bytes().unwrap_or_default()
}
