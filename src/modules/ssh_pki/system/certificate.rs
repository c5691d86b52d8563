//! A certificate.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::keys::{self, PrivateKey, PublicKey, keygen};
use super::wire::{Reader, with_length};
use crate::base::{Context, Error, Map, Result, Value, map, text};
use crate::host::Observer;
use crate::host::files::ScratchFolder;
use crate::modules::x509::system::der::{pretty_hex, without_zeros};
use crate::modules::x509::system::time;

/// All that is signed. An option without text is `True`.
pub struct Body {
    pub key: PublicKey,
    pub serial: u64,
    pub is_for_host: bool,
    pub key_id: Option<String>,
    /// None allow all.
    pub principals: Vec<String>,
    pub not_before: i64,
    pub not_after: i64,
    pub critical_options: Map,
    pub extensions: Map,
}

pub struct Certificate {
    pub body: Body,
    pub signer: PublicKey,
    pub line: String,
}

fn options(mut reader: Reader) -> Map {
    let next = || {
        let (name, value) = (reader.text()?, Reader(reader.bytes()?).text().filter(|text| !text.is_empty()));
        Some((name.into(), value.map_or(true.into(), Into::into)))
    };
    std::iter::from_fn(next).collect()
}

impl Certificate {
    pub fn read(line: &[u8]) -> Option<Self> {
        let bytes = keys::blob(line)?;
        let mut reader = Reader(&bytes);
        let (kind, _nonce) = (reader.text()?, reader.bytes()?);
        let algorithm = kind.strip_suffix("-cert-v01@openssh.com")?;
        let mut key = with_length(algorithm.as_bytes());
        for _ in 0..if algorithm == "ssh-ed25519" { 1 } else { 2 } {
            key.extend(with_length(reader.bytes()?));
        }
        let (serial, is_for_host, key_id) = (reader.number::<8>()?, reader.number::<4>()? == 2, reader.text());
        let mut names = Reader(reader.bytes()?);
        let [not_before, not_after] =
            [reader.number::<8>()?, reader.number::<8>()?].map(|it| it.try_into().unwrap_or(i64::MAX));
        let (critical_options, extensions) = (options(Reader(reader.bytes()?)), options(Reader(reader.bytes()?)));
        let (_reserved, signer) = (reader.bytes()?, PublicKey(reader.bytes()?.into()));
        let principals = std::iter::from_fn(|| names.text()).collect();
        let body = Body {
            key: PublicKey(key),
            serial,
            is_for_host,
            key_id,
            principals,
            not_before,
            not_after,
            critical_options,
            extensions,
        };
        Some(Self { body, signer, line: format!("{kind} {}", STANDARD.encode(&bytes)) })
    }

    pub fn load(given: &Value) -> Result<Self> {
        Self::read(&keys::source(given)?).ok_or_else(|| Error::execution("Could not load OpenSSH certificate."))
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> Result<bool> {
        // It checks the signature before it prints anything.
        let print = || Observer.consult(keygen(&[&self.line])?.args(["-L", "-f", "-"]));
        Ok(self.signer == *key && print()?.succeeded())
    }

    pub fn describe(&self) -> Map {
        let fingerprints = |key: &PublicKey| {
            map! { "sha256" => STANDARD.encode(Sha256::digest(&key.0)), "md5" => pretty_hex(&md5::compute(&key.0).0).to_lowercase() }
        };
        let Body { key, principals, .. } = &self.body;
        map! {
            "cert_type" => self.body.kind(),
            "valid_principals" => if principals.is_empty() { "all".into() } else { Value::from(principals.clone()) },
            "key_id" => self.body.key_id.clone(),
            "key_size" => key.size(),
            "key_type" => key.kind(),
            "serial_number" => pretty_hex(without_zeros(&self.body.serial.to_be_bytes())),
            "issuer_public_key" => self.signer.text(),
            "not_before" => time::show(self.body.not_before),
            "not_after" => time::show(self.body.not_after),
            "public_key" => key.text(),
            "critical_options" => self.body.critical_options.clone(),
            "extensions" => self.body.extensions.clone(),
            "issuer_public_key_fingerprints" => fingerprints(&self.signer),
            "public_key_fingerprints" => fingerprints(key),
        }
    }
}

impl Body {
    pub fn kind(&self) -> &'static str {
        if self.is_for_host { "host" } else { "user" }
    }

    pub fn sign(&self, key: &PrivateKey) -> Result<Certificate> {
        let (folder, digits) = (ScratchFolder::new(false)?, |seconds| time::show(seconds).replace(['-', ':', ' '], ""));
        let public = folder.path().join("key.pub");
        std::fs::write(&public, self.key.text()).context(|| format!("cannot write {}", public.display()))?;
        // ssh-keygen would read these as more than one.
        let mut names = self.critical_options.keys().chain(self.extensions.keys()).map(Value::to_string);
        if self.principals.iter().any(|name| name.is_empty() || name.contains(','))
            || names.any(|name| name.contains('='))
        {
            return Err(Error::execution("A principal cannot be empty or hold a comma, nor an option's name hold '='"));
        }
        let mut tool = keygen(key.passphrase.as_deref().as_slice())?.option("-s", Some(&key.file.path));
        tool = tool.args([
            "-I",
            self.key_id.as_deref().unwrap_or_default(),
            "-z",
            &self.serial.to_string(),
            "-O",
            "clear",
        ]);
        tool = tool
            .args(["-V", &format!("{}:{}", digits(self.not_before), digits(self.not_after))])
            .flag("-h", self.is_for_host);
        tool = tool.option("-n", Some(self.principals.join(",")).filter(|names| !names.is_empty()));
        for (kind, all) in [("critical", &self.critical_options), ("extension", &self.extensions)] {
            for (name, value) in all {
                tool = tool.args([
                    "-O",
                    &value.as_str().map_or(format!("{kind}:{name}"), |text| format!("{kind}:{name}={text}")),
                ]);
            }
        }
        Observer.consult(tool.args([&public]))?.checked()?;
        Certificate::load(&text::lossy(keys::read_made(folder.path().join("key-cert.pub"))?).into())
    }
}

/// The key in a public key, a certificate or a private key.
pub fn load_public_key(given: &Value, passphrase: Option<&str>) -> Result<PublicKey> {
    let bytes = keys::source(given)?;
    match PublicKey::read(&bytes).or_else(|| Some(Certificate::read(&bytes)?.body.key)) {
        Some(key) => Ok(key),
        None => (PrivateKey::read(&bytes, passphrase)?.map(|key| key.public))
            .map_err(|_| Error::execution("Could not load key as certificate, public key or private key")),
    }
}
