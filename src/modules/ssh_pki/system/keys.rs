//! Keys. `ssh-keygen` gets a private copy, and reads passphrases from its input.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::wire::Reader;
use crate::base::{Context, Error, Result, Value};
use crate::host::files::{Scratch, ScratchFolder};
use crate::host::{Observer, Tool, lines};
use crate::modules::x509::system::keys::{Unreadable, bit_length, checked_size};
use crate::modules::x509::system::{der, pem};

/// A file's path, or the content itself.
pub fn source(given: &Value) -> Result<Vec<u8>> {
    match given {
        Value::Bytes(bytes) => Ok(bytes.clone()),
        Value::Str(path) if Observer.is_file(path.as_ref()) => Ok(Observer.read(path.as_ref())?.unwrap_or_default()),
        Value::Str(path) if path.starts_with('/') => {
            Err(Error::execution(format!("Could not load key as there is no file {path}")))
        }
        other => Ok(other.to_string().into()),
    }
}

/// The bytes of a line such as `ssh-ed25519 AAAA... comment`.
pub fn blob(line: &[u8]) -> Option<Vec<u8>> {
    let mut words = str::from_utf8(line).ok()?.trim_start_matches('\u{feff}').split_whitespace();
    let (kind, bytes) = (words.next()?, STANDARD.decode(words.next()?).ok()?);
    (Reader(&bytes).text()? == kind).then_some(bytes)
}

#[derive(Clone, PartialEq)]
pub struct PublicKey(pub Vec<u8>);

impl PublicKey {
    fn algorithm(&self) -> String {
        Reader(&self.0).text().unwrap_or_default()
    }

    pub fn read(line: &[u8]) -> Option<Self> {
        blob(line).map(Self).filter(|key| !key.algorithm().contains("-cert-"))
    }

    pub fn text(&self) -> String {
        format!("{} {}", self.algorithm(), STANDARD.encode(&self.0))
    }

    pub fn kind(&self) -> Option<&'static str> {
        match &*self.algorithm() {
            "ssh-rsa" => Some("rsa"),
            "ssh-ed25519" => Some("ed25519"),
            other => other.starts_with("ecdsa-").then_some("ec"),
        }
    }

    pub fn size(&self) -> Option<u32> {
        let mut reader = Reader(&self.0);
        let (algorithm, _) = (reader.text()?, reader.bytes()?);
        match self.kind()? {
            "rsa" => Some(bit_length(der::without_zeros(reader.bytes()?))),
            _ => algorithm.strip_prefix("ecdsa-sha2-nistp")?.parse().ok(),
        }
    }
}

/// Each answer is one line of its input.
pub fn keygen(answers: &[&str]) -> Result<Tool> {
    answers.iter().try_for_each(|answer| lines::one_line("a passphrase", answer))?;
    let tool = Tool::new("ssh-keygen").args(["-q"]).env("DISPLAY", "").env("SSH_ASKPASS_REQUIRE", "never");
    Ok(tool.env("TZ", "UTC0").stdin(lines::joined(answers)))
}

pub fn read_made(path: PathBuf) -> Result<Vec<u8>> {
    std::fs::read(&path).context(|| format!("ssh-keygen has not made {}", path.display()))
}

pub struct PrivateKey {
    pub file: Scratch,
    /// `None` if it is not encrypted.
    pub passphrase: Option<String>,
    pub public: PublicKey,
}

impl PrivateKey {
    pub fn read(bytes: &[u8], passphrase: Option<&str>) -> Result<Result<Self, Unreadable>> {
        let Some(block) = pem::blocks(bytes).into_iter().find(|block| block.label.ends_with("PRIVATE KEY")) else {
            return Ok(Err(Unreadable::NoKey));
        };
        let is_encrypted = match block.der.strip_prefix(b"openssh-key-v1\0") {
            Some(rest) => Reader(rest).bytes() != Some(b"none"),
            None => block.label.starts_with("ENCRYPTED") || !block.headers.is_empty(),
        };
        let file = Scratch::private(block.text().as_bytes(), None)?;
        let reply =
            Observer.consult(keygen(&[passphrase.unwrap_or_default()])?.args(["-y", "-f"]).args([&file.path]))?;
        Ok(match PublicKey::read(reply.stdout.as_bytes()) {
            Some(public) => Ok(Self { file, passphrase: passphrase.filter(|_| is_encrypted).map(Into::into), public }),
            None => Err(if is_encrypted { Unreadable::locked(passphrase) } else { Unreadable::NoKey }),
        })
    }

    pub fn load(given: &Value, passphrase: Option<&str>) -> Result<Self> {
        Self::read(&source(given)?, passphrase)?.map_err(|why| match why {
            Unreadable::NoKey => Error::execution("Could not load OpenSSH private key"),
            locked => locked.into(),
        })
    }

    /// Its text under another passphrase, or none.
    pub fn encode(self, passphrase: Option<&str>) -> Result<Vec<u8>> {
        let answers: Vec<_> =
            self.passphrase.as_deref().into_iter().chain([passphrase.unwrap_or_default(); 2]).collect();
        Observer.consult(keygen(&answers)?.args(["-p", "-f"]).args([&self.file.path]))?.checked()?;
        read_made(self.file.path.clone())
    }
}

pub fn size_for(algo: &str, size: Option<u32>) -> Result<Option<u32>> {
    if algo == "ed448" { Err(Error::execution("OpenSSH has no ed448 keys")) } else { checked_size(algo, size, 3072) }
}

/// The private key's text, and its public key.
pub fn generate(algo: &str, size: Option<u32>, passphrase: Option<&str>) -> Result<(Vec<u8>, String)> {
    let (folder, size) = (ScratchFolder::new(false)?, size_for(algo, size)?.map(|bits| bits.to_string()));
    let tool =
        keygen(&[passphrase.unwrap_or_default(); 2])?.args(["-C", "", "-t", if algo == "ec" { "ecdsa" } else { algo }]);
    Observer.consult(tool.option("-b", size).option("-f", Some(folder.path().join("key"))))?.checked()?;
    let public = String::from_utf8_lossy(&read_made(folder.path().join("key.pub"))?).trim().into();
    Ok((read_made(folder.path().join("key"))?, public))
}
