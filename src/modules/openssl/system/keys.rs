//! Keys, through the host's `openssl`. A key goes by its input and a passphrase by its environment.

use sha1::{Digest, Sha1};

use super::der::{self, Item};
use super::pem;
use crate::base::{Error, Result, Value};
use crate::host::files::Scratch;
use crate::host::{Observer, Tool};

const CURVES: [(&str, u32); 4] =
    [("1.2.840.10045.3.1.7", 256), ("1.3.132.0.34", 384), ("1.3.132.0.35", 521), ("1.3.132.0.10", 256)];

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Encoding {
    Pem,
    Der,
    Pkcs7Pem,
    Pkcs7Der,
    Pkcs12,
}

impl Encoding {
    const NAMES: [(&str, Self); 5] = [
        ("der", Self::Der),
        ("pem", Self::Pem),
        ("pkcs12", Self::Pkcs12),
        ("pkcs7_der", Self::Pkcs7Der),
        ("pkcs7_pem", Self::Pkcs7Pem),
    ];
    /// How many of the names are open to each kind of document.
    pub const OF_REQUESTS: usize = 2;
    pub const OF_KEYS: usize = 3;
    pub const OF_CERTIFICATES: usize = 5;

    pub fn named(name: &str, open: usize) -> Result<Self> {
        let valid = || Self::NAMES[..open].iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let found = Self::NAMES[..open].iter().find(|(own, _)| *own == name).map(|(_, encoding)| *encoding);
        found.ok_or_else(|| Error::execution(format!("Invalid value '{name}' for encoding. Valid: {}", valid())))
    }

    pub fn of(bytes: &[u8]) -> Self {
        if pem::is_pem(bytes) { Self::Pem } else { Self::Der }
    }

    pub fn wrap(self, label: &str, der: &[u8]) -> Vec<u8> {
        if matches!(self, Self::Pem | Self::Pkcs7Pem) { pem::encode(label, der).into() } else { der.into() }
    }
}

/// `None` if it fails. Its messages differ by release, so callers say why.
pub fn attempt(words: &[&str], input: &[u8], passphrase: Option<&str>) -> Result<Option<Vec<u8>>> {
    let reply = Observer.consult(command(words, input, passphrase))?;
    Ok(reply.succeeded().then_some(reply.bytes))
}

pub fn openssl(words: &[&str], input: &[u8], passphrase: Option<&str>) -> Result<Vec<u8>> {
    Observer.consult(command(words, input, passphrase))?.checked_bytes()
}

fn command(words: &[&str], input: &[u8], passphrase: Option<&str>) -> Tool {
    Tool::new("openssl").args(words).env("PASSPHRASE", passphrase.unwrap_or_default()).stdin(input).binary()
}

/// A scratch file for what is no secret, with its path.
pub fn file_of(content: &[u8]) -> Result<(Scratch, String)> {
    let file = Scratch::private(content, None)?;
    let path = file.path.display().to_string();
    Ok((file, path))
}

/// A `SubjectPublicKeyInfo`.
#[derive(Clone, PartialEq)]
pub struct PublicKey(pub Vec<u8>);

impl PublicKey {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        Some(Self(pem::der_of(bytes, "PUBLIC KEY")?)).filter(|key| key.parts().is_some() && key.kind().is_some())
    }

    fn parts(&self) -> Option<(Item<'_>, &[u8])> {
        let [algorithm, key] = Item::parse(&self.0)?.children()[..] else { return None };
        Some((algorithm, key.content.get(1..)?)).filter(|_| key.tag == der::BITS)
    }

    pub fn kind(&self) -> Option<&'static str> {
        match &*self.parts()?.0.child(0)?.oid() {
            "1.2.840.113549.1.1.1" | "1.2.840.113549.1.1.10" => Some("rsa"),
            "1.2.840.10045.2.1" => Some("ec"),
            "1.3.101.112" => Some("ed25519"),
            "1.3.101.113" => Some("ed448"),
            _ => None,
        }
    }

    pub fn size(&self) -> Option<u32> {
        let (algorithm, key) = self.parts()?;
        match self.kind()? {
            "rsa" => Some(bit_length(Item::parse(key)?.child(0)?.magnitude())),
            _ => algorithm.child(1).and_then(|curve| CURVES.iter().find(|(oid, _)| *oid == curve.oid())).map(|it| it.1),
        }
    }

    pub fn identifier(&self) -> Vec<u8> {
        Sha1::digest(self.parts().map_or(&[][..], |(_, key)| key)).to_vec()
    }

    pub fn pem(&self) -> String {
        pem::encode("PUBLIC KEY", &self.0)
    }

    /// Without a digest, the key's own scheme hashes.
    pub fn verifies(&self, message: &[u8], signature: &[u8], digest: Option<&str>, is_pss: bool) -> Result<bool> {
        let ((_message, message), (_signature, signature)) = (file_of(message)?, file_of(signature)?);
        let flag = digest.map(digest_flag).unwrap_or_default();
        let padding = if is_pss { &["-sigopt", "rsa_padding_mode:pss"][..] } else { &[] };
        let words = match digest {
            Some(_) => {
                [&["dgst", &flag, "-verify", "/dev/stdin", "-signature", &signature], padding, &[&message]].concat()
            }
            None => vec![
                "pkeyutl",
                "-verify",
                "-rawin",
                "-pubin",
                "-inkey",
                "/dev/stdin",
                "-sigfile",
                &signature,
                "-in",
                &message,
            ],
        };
        Ok(attempt(&words, self.pem().as_bytes(), None)?.is_some())
    }
}

pub fn bit_length(magnitude: &[u8]) -> u32 {
    magnitude.first().map_or(0, |first| magnitude.len() as u32 * 8 - first.leading_zeros())
}

fn digest_flag(digest: &str) -> String {
    format!("-{}", digest.replace('_', "-"))
}

/// Why bytes gave no key.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Unreadable {
    NeedsPassphrase,
    WrongPassphrase,
    NoKey,
}

impl From<Unreadable> for Error {
    fn from(why: Unreadable) -> Self {
        Self::execution(match why {
            Unreadable::NeedsPassphrase => "Private key is encrypted. Please provide a password.",
            Unreadable::WrongPassphrase => "Bad decrypt - is the password correct?",
            Unreadable::NoKey => "Could not load the private key as PEM, DER or PKCS#12.",
        })
    }
}

impl Unreadable {
    pub fn locked(passphrase: Option<&str>) -> Self {
        passphrase.map_or(Self::NeedsPassphrase, |_| Self::WrongPassphrase)
    }

    /// Why a state leaves such a file alone.
    pub fn keeps_file(self) -> Error {
        let why = match self {
            Self::NeedsPassphrase => "The existing file is encrypted",
            Self::WrongPassphrase => "The provided passphrase cannot decrypt the private key",
            Self::NoKey => "The existing file does not seem to be a private key",
        };
        Error::execution(format!("{why}. Pass overwrite: true to force regeneration"))
    }
}

/// The size that a new key gets, if its kind has sizes.
pub fn checked_size(algo: &str, size: Option<u32>, usual_for_rsa: u32) -> Result<Option<u32>> {
    let refuse = |message: String| Err(Error::execution(message));
    match (algo, size) {
        ("rsa", None) => Ok(Some(usual_for_rsa)),
        ("ec", None) => Ok(Some(256)),
        ("rsa", Some(2048 | 3072 | 4096)) | ("ec", Some(256 | 384 | 521)) | ("ed25519" | "ed448", None) => Ok(size),
        ("rsa", _) => refuse("RSA key size must be either 2048, 3072 or 4096 bits.".into()),
        ("ec", _) => refuse("EC key size must be either 256, 384, 521 bits.".into()),
        ("ed25519" | "ed448", _) => refuse(format!("keysize is an invalid parameter for {algo}")),
        _ => refuse(format!(
            "Invalid algorithm specified for generating private key: {algo}. Valid: rsa, ec, ed25519, ed448"
        )),
    }
}

pub struct PrivateKey {
    /// PKCS#8 in PEM, not encrypted.
    pub pem: Vec<u8>,
    pub public: PublicKey,
    /// How it was stored.
    pub encoding: Encoding,
    pub was_encrypted: bool,
}

impl PrivateKey {
    fn of(pem: Vec<u8>, encoding: Encoding, was_encrypted: bool) -> Result<Self> {
        let public = PublicKey(openssl(&["pkey", "-pubout", "-outform", "DER"], &pem, None)?);
        Ok(Self { pem, public, encoding, was_encrypted })
    }

    pub fn generate(algo: &str, size: Option<u32>) -> Result<Self> {
        let option = checked_size(algo, size, 2048)?.map(|bits| match algo {
            "rsa" => format!("rsa_keygen_bits:{bits}"),
            _ => format!("ec_paramgen_curve:P-{bits}"),
        });
        let kind = algo.to_uppercase();
        let words = ["genpkey", "-algorithm", &kind].into_iter().chain(option.iter().flat_map(|it| ["-pkeyopt", it]));
        Self::of(openssl(&words.collect::<Vec<_>>(), b"", None)?, Encoding::Pem, false)
    }

    pub fn read(bytes: &[u8], passphrase: Option<&str>) -> Result<Result<Self, Unreadable>> {
        let (mut encoding, mut input) = (Encoding::of(bytes), bytes.to_vec());
        let mut is_encrypted = false;
        if is_pkcs12(bytes) {
            let Some((contents, was_locked)) = open_pkcs12(bytes, passphrase)? else {
                return Ok(Err(Unreadable::locked(passphrase)));
            };
            (encoding, input, is_encrypted) = (Encoding::Pkcs12, contents, was_locked);
        }
        let (form, is_locked) = if encoding == Encoding::Der {
            let tags = Item::parse(bytes).map(|it| it.children().iter().map(|part| part.tag).collect::<Vec<_>>());
            ("DER", tags == Some(vec![der::SEQUENCE, der::OCTETS]))
        } else {
            let Some(block) = pem::blocks(&input).into_iter().find(|block| block.label.ends_with("PRIVATE KEY")) else {
                return Ok(Err(Unreadable::NoKey));
            };
            input = block.text().into();
            ("PEM", block.label.starts_with("ENCRYPTED") || !block.headers.is_empty())
        };
        // `pkey` of OpenSSL 1 cannot read encrypted DER.
        let command = if is_locked && form == "DER" { "pkcs8" } else { "pkey" };
        match attempt(&[command, "-inform", form, "-passin", "env:PASSPHRASE"], &input, passphrase)? {
            Some(pem) => Self::of(pem, encoding, is_encrypted || is_locked).map(Ok),
            None => Ok(Err(if is_locked { Unreadable::locked(passphrase) } else { Unreadable::NoKey })),
        }
    }

    pub fn load(source: &Value, passphrase: Option<&str>) -> Result<Self> {
        Ok(Self::read(&pem::source(source)?, passphrase)??)
    }

    pub fn encode(&self, encoding: Encoding, passphrase: Option<&str>, is_for_old_readers: bool) -> Result<Vec<u8>> {
        if encoding == Encoding::Pkcs12 {
            return self.pkcs12(&["-nocerts"], passphrase, is_for_old_readers);
        }
        let form = if encoding == Encoding::Der { "DER" } else { "PEM" };
        let cipher = passphrase.map_or(&["-nocrypt"][..], |_| &["-v2", "aes-256-cbc", "-passout", "env:PASSPHRASE"]);
        openssl(&[&["pkcs8", "-topk8", "-outform", form], cipher].concat(), &self.pem, passphrase)
    }

    pub fn pkcs12(&self, more: &[&str], passphrase: Option<&str>, is_for_old_readers: bool) -> Result<Vec<u8>> {
        let (cipher, digest) = match passphrase {
            None => ("NONE", "sha256"),
            Some(_) if is_for_old_readers => ("PBE-SHA1-3DES", "sha1"),
            Some(_) => ("AES-256-CBC", "sha256"),
        };
        let words = ["pkcs12", "-export", "-inkey", "/dev/stdin", "-passout", "env:PASSPHRASE", "-macalg", digest];
        openssl(&[&words, &["-keypbe", cipher, "-certpbe", cipher][..], more].concat(), &self.pem, passphrase)
    }

    pub fn sign(&self, message: &[u8], digest: Option<&str>) -> Result<Vec<u8>> {
        let (_file, message) = file_of(message)?;
        match digest {
            Some(digest) => openssl(&["dgst", &digest_flag(digest), "-sign", "/dev/stdin", &message], &self.pem, None),
            None => openssl(&["pkeyutl", "-sign", "-rawin", "-inkey", "/dev/stdin", "-in", &message], &self.pem, None),
        }
    }
}

pub fn is_pkcs12(bytes: &[u8]) -> bool {
    Item::parse(bytes).and_then(|it| it.child(0)).is_some_and(|version| version.whole == [der::INTEGER, 1, 3])
}

/// Its contents as PEM, and whether that took the passphrase. `None` if it stays locked.
pub fn open_pkcs12(bytes: &[u8], passphrase: Option<&str>) -> Result<Option<(Vec<u8>, bool)>> {
    for passphrase in passphrase.into_iter().map(Some).chain([None]) {
        if let Some(contents) = attempt(&["pkcs12", "-nodes", "-passin", "env:PASSPHRASE"], bytes, passphrase)? {
            return Ok(Some((contents, passphrase.is_some())));
        }
    }
    Ok(None)
}
