//! The keys to offer one host, in order. Nothing is read, and no agent is asked, before its turn.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::{Certificate, PublicKey};

use super::agent::{self, Agent};
use super::{KeyFile, Keyring, SigningKey};
use crate::base::text;
use crate::ssh::credentials::Credentials;
use crate::ssh::files::with_suffix;

pub struct Offer {
    pub key: PublicKey,
    pub certificate: Option<Certificate>,
    pub holder: Holder,
}

#[derive(Clone)]
pub enum Holder {
    Memory(Arc<SigningKey>),
    /// Under the name that the agent has for it.
    Agent(Box<AgentIdentity>),
    /// The user is asked for the passphrase only once a host has accepted the key.
    Locked(Arc<KeyFile>),
}

enum Source<'a> {
    File { path: &'a Path, is_named: bool },
    Agent,
}

pub struct Offers<'a> {
    keyring: &'a Keyring,
    credentials: &'a Credentials,
    binding: Option<AgentSessionBinding>,
    sources: VecDeque<Source<'a>>,
    ready: VecDeque<Offer>,
    seen: Vec<(PublicKey, Option<Certificate>)>,
    in_agent: Option<Vec<AgentIdentity>>,
    pub agent: Option<Agent>,
    /// Why keys could not be offered.
    pub problems: Vec<String>,
}

impl<'a> Offers<'a> {
    pub fn new(keyring: &'a Keyring, credentials: &'a Credentials, binding: Option<AgentSessionBinding>) -> Self {
        let named = credentials.key_files.iter().map(|path| Source::File { path, is_named: true });
        let spare = credentials.default_key_files.iter().chain(&credentials.borrowed_key);
        let sources = named
            .chain((!credentials.identities_only).then_some(Source::Agent))
            .chain(spare.map(|path| Source::File { path, is_named: false }))
            .collect();
        let (ready, seen, problems) = Default::default();
        Self { keyring, credentials, binding, sources, ready, seen, in_agent: None, agent: None, problems }
    }

    /// `Err` is a file that says nothing at all without its passphrase.
    pub async fn next(&mut self) -> Result<Option<Offer>, Arc<KeyFile>> {
        while self.ready.is_empty() {
            match self.sources.pop_front() {
                Some(Source::File { path, is_named }) => self.add_file(path, is_named).await?,
                Some(Source::Agent) => self.add_agent().await,
                None => break,
            }
        }
        Ok(self.ready.pop_front())
    }

    pub fn put_back(&mut self, offer: Offer) {
        self.ready.push_front(offer);
    }

    async fn add_file(&mut self, path: &Path, is_named: bool) -> Result<(), Arc<KeyFile>> {
        if self.certificate_named_as_key(path).is_some() {
            let name = path.to_string_lossy();
            let key = name.trim_end_matches(".pub").strip_suffix("-cert").map(PathBuf::from);
            return match key.filter(|key| key.exists()) {
                Some(key) => Box::pin(self.add_file(&key, is_named)).await,
                None => {
                    self.add_certified_key_from_agent(path).await;
                    Ok(())
                }
            };
        }
        let is_generated = self.credentials.generates_key && self.credentials.own_key.as_deref() == Some(path);
        let file = match self.keyring.file(path) {
            Ok(Some(file)) => file,
            Ok(None) if !is_named || is_generated => return Ok(()),
            unusable => {
                let missing = || format!("the key {} does not exist", path.display());
                self.problems.push(unusable.err().map_or_else(missing, |error| error.into_details().message));
                return Ok(());
            }
        };
        let can_ask = self.keyring.prompt.is_some() && file.is_worth_asking_about();
        if let Some(key) = file.open(self.credentials.passphrase.as_ref()) {
            self.add(key.private.public_key().clone(), Some(path), Holder::Memory(key));
        } else if let Some(public) = &file.public
            && let Some(identity) = self.find_in_agent(public).await
        {
            let certificate = certificate_of(&identity);
            let holder = Holder::Agent(Box::new(identity));
            self.add(public.clone(), Some(path), holder.clone());
            self.push(Offer { key: public.clone(), certificate, holder });
        } else if can_ask {
            self.add(file.public.clone().ok_or_else(|| file.clone())?, Some(path), Holder::Locked(file));
        } else {
            self.problems.push(match (file.is_encrypted(), &self.credentials.passphrase) {
                (true, Some(_)) => format!("`priv_passwd` does not open the key {}", path.display()),
                (true, None) => {
                    format!("the key {} needs its passphrase: set `priv_passwd`, or use ssh-add", path.display())
                }
                (false, _) => format!("{} holds no private key, and no agent has it", path.display()),
            });
        }
        Ok(())
    }

    /// ssh takes `id-cert.pub`, or `id-cert` for it, where a key is expected.
    fn certificate_named_as_key(&self, path: &Path) -> Option<Certificate> {
        let name = if path.exists() { path.to_owned() } else { with_suffix(path, ".pub") };
        // A key may come from a pipe, which can be read only once.
        name.is_file().then(|| self.keyring.certificate(&name).ok()?)?
    }

    async fn add_certified_key_from_agent(&mut self, path: &Path) {
        let Some(key) = self.certificate_named_as_key(path).map(|it| PublicKey::from(it.public_key().clone())) else {
            return;
        };
        if let Some(identity) = self.find_in_agent(&key).await {
            self.add(key, None, Holder::Agent(Box::new(identity)));
        }
    }

    async fn add_agent(&mut self) {
        for identity in self.agent_identities().await.to_vec() {
            let (key, certificate) = (identity.public_key().into_owned(), certificate_of(&identity));
            let holder = Holder::Agent(Box::new(identity));
            match certificate {
                Some(_) => self.push(Offer { key, certificate, holder }),
                None => self.add(key, None, holder),
            }
        }
    }

    /// A key's certificates go before the bare key.
    fn add(&mut self, key: PublicKey, file: Option<&Path>, holder: Holder) {
        for path in &self.credentials.key_files {
            let certificate = self.certificate_named_as_key(path).filter(|it| it.public_key() == key.key_data());
            if certificate.is_some() {
                self.push(Offer { key: key.clone(), certificate, holder: holder.clone() });
            }
        }
        let beside = file.map(|file| with_suffix(file, "-cert.pub"));
        for path in self.credentials.certificate_files.iter().chain(&beside) {
            match self.keyring.certificate(path) {
                Ok(Some(certificate)) if certificate.public_key() == key.key_data() => {
                    self.push(Offer { key: key.clone(), certificate: Some(certificate), holder: holder.clone() });
                }
                Ok(_) => {}
                Err(error) => self.problems.push(error.into_details().message),
            }
        }
        self.push(Offer { key, certificate: None, holder });
    }

    fn push(&mut self, offer: Offer) {
        let nonce = |certificate: &Option<Certificate>| certificate.as_ref().map(|found| found.nonce().to_vec());
        let is_seen = |(key, certificate): &(PublicKey, _)| {
            key.key_data() == offer.key.key_data() && nonce(certificate) == nonce(&offer.certificate)
        };
        if !self.seen.iter().any(is_seen) {
            self.seen.push((offer.key.clone(), offer.certificate.clone()));
            self.ready.push_back(offer);
        }
    }

    async fn find_in_agent(&mut self, key: &PublicKey) -> Option<AgentIdentity> {
        self.agent_identities().await.iter().rfind(|held| held.public_key().key_data() == key.key_data()).cloned()
    }

    async fn agent_identities(&mut self) -> &[AgentIdentity] {
        if self.in_agent.is_none()
            && let Some(socket) = &self.credentials.agent
        {
            let listed = match agent::connect(socket, self.binding.as_ref(), false).await {
                Ok(agent) => self.agent.insert(agent).request_identities().await.map_err(|cause| cause.to_string()),
                Err(cause) => Err(text::os_error(&cause)),
            };
            self.in_agent = Some(listed.unwrap_or_else(|cause| {
                self.problems.push(format!("cannot use the agent at {}: {cause}", socket.display()));
                Vec::new()
            }));
        }
        self.in_agent.as_deref().unwrap_or_default()
    }
}

fn certificate_of(identity: &AgentIdentity) -> Option<Certificate> {
    match identity {
        AgentIdentity::Certificate { certificate, .. } => Some(certificate.clone()),
        AgentIdentity::PublicKey { .. } => None,
    }
}
