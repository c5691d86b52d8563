//! The user's keys: files in any usual format, and the agent.

mod agent;
mod decode;
mod generate;
mod offers;
mod signing;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use russh::keys::{Certificate, PublicKey};

pub use self::agent::connect as connect_agent;
use self::decode::Decoded;
pub use self::generate::generate;
pub use self::offers::{Holder, Offer, Offers};
pub use self::signing::SigningKey;
use super::Prompt;
use super::cache::Cache;
use super::files::{read_if_present, with_suffix};
use crate::base::{Error, Result, Secret};

const PASSPHRASE_TRIES: usize = 3;

/// Reads, decrypts and asks about each file once.
#[derive(Default)]
pub struct Keyring {
    pub prompt: Option<Prompt>,
    files: Cache<PathBuf, Result<Option<Arc<KeyFile>>>>,
    certificates: Cache<PathBuf, Result<Option<Certificate>>>,
}

impl Keyring {
    pub fn new(prompt: Option<Prompt>) -> Self {
        Self { prompt, ..Self::default() }
    }

    pub fn file(&self, path: &Path) -> Result<Option<Arc<KeyFile>>> {
        self.files.get(path.to_owned(), || Ok(KeyFile::load(path)?.map(Arc::new)))
    }

    pub fn certificate(&self, path: &Path) -> Result<Option<Certificate>> {
        let parse = |text: String| {
            Certificate::from_openssh(text.trim())
                .map_err(|_| Error::config("not an OpenSSH certificate").at(path.display()))
        };
        self.certificates.get(path.to_owned(), || read_if_present(path)?.map(parse).transpose())
    }
}

pub struct KeyFile {
    pub path: PathBuf,
    /// Unknown for an encrypted PEM file that has no `.pub` beside it.
    pub public: Option<PublicKey>,
    private: Private,
}

enum Private {
    Open(Arc<SigningKey>),
    Encrypted {
        text: String,
        by_passphrase: Cache<Secret, Option<Arc<SigningKey>>>,
        by_asking: OnceLock<Option<Arc<SigningKey>>>,
    },
    /// Only an agent can sign for it.
    Elsewhere,
}

impl KeyFile {
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let beside = || decode::public_key(&read_if_present(&with_suffix(path, ".pub")).ok()??);
        let file = |public, private| Self { path: path.to_owned(), public, private };
        let Some(text) = read_if_present(path)? else {
            return Ok(beside().map(|public| file(Some(public), Private::Elsewhere)));
        };
        let (public, private) = match decode::decode(&text).map_err(|error| error.at(path.display()))? {
            Decoded::PublicOnly(public) => return Ok(Some(file(Some(public), Private::Elsewhere))),
            Decoded::Open(key) => (Some(key.public_key().clone()), Private::Open(Arc::new(SigningKey::new(*key)))),
            Decoded::Encrypted(public) => {
                let private = Private::Encrypted { text, by_passphrase: Cache::default(), by_asking: OnceLock::new() };
                (public.or_else(beside), private)
            }
        };
        if path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o004 != 0) {
            log::warn!("anyone can read the private key {0}; run `chmod 600 {0}`", path.display());
        }
        Ok(Some(file(public, private)))
    }

    /// The key, if it can be had without a question.
    pub fn open(&self, passphrase: Option<&Secret>) -> Option<Arc<SigningKey>> {
        match &self.private {
            Private::Open(key) => Some(key.clone()),
            Private::Encrypted { text, by_passphrase, by_asking } => passphrase
                .and_then(|passphrase| by_passphrase.get(passphrase.clone(), || decrypt(text, passphrase)))
                .or_else(|| by_asking.get()?.clone()),
            Private::Elsewhere => None,
        }
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.private, Private::Encrypted { .. })
    }

    pub fn is_worth_asking_about(&self) -> bool {
        matches!(&self.private, Private::Encrypted { by_asking, .. } if !matches!(by_asking.get(), Some(None)))
    }

    /// Blocks until the user has answered, whichever host asked first. An empty answer gives the key up.
    pub fn ask(&self, prompt: &Prompt) {
        let Private::Encrypted { text, by_asking, .. } = &self.private else { return };
        let question = format!("Enter passphrase for key '{}': ", self.path.display());
        let answers = (0..PASSPHRASE_TRIES).map_while(|_| prompt(&question).ok());
        by_asking.get_or_init(|| {
            answers.take_while(|answer| !answer.expose().is_empty()).find_map(|answer| decrypt(text, &answer))
        });
    }
}

fn decrypt(text: &str, passphrase: &Secret) -> Option<Arc<SigningKey>> {
    decode::decrypt(text, passphrase.expose()).map(|key| Arc::new(SigningKey::new(key)))
}
