//! RSA keys, and the three paddings that Salt uses with them.

use std::fmt;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use getrandom::SysRng;
use rsa::BoxedUint;
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey, EncodeRsaPrivateKey};
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePublicKey};
use rsa::traits::PublicKeyParts;
use sha1::Sha1;
use sha2::Sha224;

use super::HashType;
use super::fingerprint::by_name;
use crate::base::{Error, Result};

/// Several times the longest private key.
pub const MAX_PEM_BYTES: usize = 64 << 10;

/// How a key string is encrypted for its receiver: Salt's `encryption_algorithm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wrapping {
    #[default]
    OaepSha1,
    OaepSha224,
}

/// Salt's `signing_algorithm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signing {
    #[default]
    Pkcs1v15Sha1,
    Pkcs1v15Sha224,
}

impl Wrapping {
    pub fn name(self) -> &'static str {
        match self {
            Self::OaepSha1 => "OAEP-SHA1",
            Self::OaepSha224 => "OAEP-SHA224",
        }
    }

    pub fn from_name(name: &str) -> Result<Self> {
        by_name(name, &[Self::OaepSha1, Self::OaepSha224], Self::name)
    }
}

impl Signing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pkcs1v15Sha1 => "PKCS1v15-SHA1",
            Self::Pkcs1v15Sha224 => "PKCS1v15-SHA224",
        }
    }

    pub fn from_name(name: &str) -> Result<Self> {
        by_name(name, &[Self::Pkcs1v15Sha1, Self::Pkcs1v15Sha224], Self::name)
    }
}

#[derive(Clone, PartialEq)]
pub struct PrivateKey(rsa::PrivateKey);

#[derive(Clone, PartialEq)]
pub struct PublicKey(rsa::PublicKey);

impl PrivateKey {
    /// The sizes that can be generated, in bits. The least is the usual one.
    pub const SIZES: RangeInclusive<usize> = 2048..=8192;

    pub fn generate(bits: usize) -> Result<Self> {
        if !Self::SIZES.contains(&bits) {
            let (least, most) = Self::SIZES.into_inner();
            return Err(Error::config(format!("keysize must be from {least} to {most}, not {bits}")));
        }
        let key = rsa::PrivateKey::new(&mut SysRng, bits);
        key.map(Self).map_err(|cause| Error::execution(format!("cannot generate a key: {cause}")))
    }

    /// Reads PKCS#1, as Salt writes it, or PKCS#8.
    pub fn from_pem(text: &str) -> Result<Self> {
        if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(Error::unsupported("the private key has a passphrase")
                .hint("write a copy without one: openssl rsa -in KEY -out COPY"));
        }
        let key = match read_pem(text) {
            Some(("RSA PRIVATE KEY", der)) => rsa::PrivateKey::from_pkcs1_der(&der).ok(),
            Some(("PRIVATE KEY", der)) => rsa::PrivateKey::from_pkcs8_der(&der).ok(),
            _ => None,
        };
        key.map(Self).ok_or_else(|| Error::config("not an RSA private key in PEM form"))
    }

    pub fn to_pem(&self) -> String {
        write_pem("RSA PRIVATE KEY", self.to_der().as_bytes())
    }

    pub(super) fn to_der(&self) -> rsa::pkcs8::SecretDocument {
        self.0.to_pkcs1_der().expect("a key that was read or made can be written")
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.to_public_key())
    }

    /// Every failure looks the same, so that it tells a peer nothing.
    pub fn decrypt(&self, wrapping: Wrapping, wrapped: &[u8]) -> Result<Vec<u8>> {
        let plain = match wrapping {
            Wrapping::OaepSha1 => self.0.oaep_decrypt::<Sha1>(wrapped),
            Wrapping::OaepSha224 => self.0.oaep_decrypt::<Sha224>(wrapped),
        };
        plain.map_err(|_| not_for_this_key())
    }

    pub fn sign(&self, signing: Signing, data: &[u8]) -> Result<Vec<u8>> {
        let signature = match signing {
            Signing::Pkcs1v15Sha1 => self.0.pkcs1v15_sign::<Sha1>(data),
            Signing::Pkcs1v15Sha224 => self.0.pkcs1v15_sign::<Sha224>(data),
        };
        signature.map_err(cannot_sign)
    }

    /// Signs a short message itself, not its hash. The receiver gets it back with [`PublicKey::recover_x931`].
    pub fn sign_x931(&self, message: &[u8]) -> Result<Vec<u8>> {
        let size = self.0.size();
        let mut block = match size.checked_sub(message.len() + 2) {
            None => return Err(cannot_sign("the message is too long")),
            Some(0) => vec![0x6a],
            Some(padding) => [&[0x6b], &vec![0xbb; padding - 1][..], &[0xba]].concat(),
        };
        block.extend(message);
        block.push(0xcc);
        let block = BoxedUint::from_be_slice(&block, self.0.n_bits_precision()).map_err(cannot_sign)?;
        let signature = rsa::hazmat::rsa_decrypt_and_check(&self.0, Some(&mut SysRng), &block).map_err(cannot_sign)?;
        let mirrored = self.0.n().wrapping_sub(&signature);
        Ok(to_block(&signature.min(mirrored), size))
    }
}

pub(super) fn cannot_sign(cause: impl fmt::Display) -> Error {
    Error::execution(format!("cannot sign: {cause}"))
}

pub(super) fn not_for_this_key() -> Error {
    Error::protocol("the message was not encrypted for this key")
}

fn bad_signature() -> Error {
    Error::protocol("the signature is wrong")
}

fn to_block(number: &BoxedUint, size: usize) -> Vec<u8> {
    let bytes = number.to_be_bytes();
    bytes[bytes.len() - size..].to_vec()
}

impl PublicKey {
    /// Reads SubjectPublicKeyInfo, as Salt writes it, or PKCS#1.
    pub fn from_pem(text: &str) -> Result<Self> {
        let key = match read_pem(text) {
            Some(("PUBLIC KEY", der)) => rsa::PublicKey::from_public_key_der(&der).ok(),
            Some(("RSA PUBLIC KEY", der)) => rsa::PublicKey::from_pkcs1_der(&der).ok(),
            _ => None,
        };
        key.map(Self).ok_or_else(|| Error::config("not an RSA public key of 1024 to 8192 bits in PEM form"))
    }

    /// With the final newline of a file. Salt sends and signs this text without it.
    pub fn to_pem(&self) -> String {
        write_pem(
            "PUBLIC KEY",
            self.0.to_public_key_der().expect("a key that was read or made can be written").as_bytes(),
        )
    }

    #[cfg(feature = "controller")]
    pub(super) fn to_pkcs1_der(&self) -> Vec<u8> {
        rsa::pkcs1::EncodeRsaPublicKey::to_pkcs1_der(&self.0)
            .expect("a key that was read or made can be written")
            .into_vec()
    }

    /// What `master_finger` holds, with the default `hash_type`. [`HashType::fingerprint`] gives the others.
    pub fn fingerprint(&self) -> String {
        HashType::default().fingerprint(&self.to_pem())
    }

    pub fn bits(&self) -> usize {
        self.0.size() * 8
    }

    #[cfg(test)]
    pub fn encrypt(&self, wrapping: Wrapping, plain: &[u8]) -> Result<Vec<u8>> {
        let wrapped = match wrapping {
            Wrapping::OaepSha1 => self.0.oaep_encrypt::<Sha1>(plain),
            Wrapping::OaepSha224 => self.0.oaep_encrypt::<Sha224>(plain),
        };
        wrapped.map_err(|cause| Error::execution(format!("cannot encrypt: {cause}")))
    }

    pub fn verify(&self, signing: Signing, data: &[u8], signature: &[u8]) -> Result<()> {
        self.read_signature(signature)?;
        let verdict = match signing {
            Signing::Pkcs1v15Sha1 => self.0.pkcs1v15_verify::<Sha1>(data, signature),
            Signing::Pkcs1v15Sha224 => self.0.pkcs1v15_verify::<Sha224>(data, signature),
        };
        verdict.map_err(|_| bad_signature())
    }

    /// The message of [`PrivateKey::sign_x931`]. It proves nothing until it is compared with the expected one.
    pub fn recover_x931(&self, signature: &[u8]) -> Result<Vec<u8>> {
        let number =
            rsa::hazmat::rsa_encrypt(&self.0, &self.read_signature(signature)?).map_err(|_| bad_signature())?;
        let message_in = |number: &BoxedUint| match to_block(number, self.0.size()).as_slice() {
            [0x6a, message @ .., 0xcc] => Some(message.to_vec()),
            [0x6b, padded @ .., 0xcc] => {
                let padding = padded.iter().take_while(|byte| **byte == 0xbb).count();
                padded[padding..].strip_prefix(&[0xba]).map(<[u8]>::to_vec)
            }
            _ => None,
        };
        message_in(&number).or_else(|| message_in(&self.0.n().wrapping_sub(&number))).ok_or_else(bad_signature)
    }

    fn read_signature(&self, signature: &[u8]) -> Result<BoxedUint> {
        let number = BoxedUint::from_be_slice(signature, self.0.n_bits_precision()).ok();
        number
            .filter(|number| signature.len() == self.0.size() && number < self.0.n().as_ref())
            .ok_or_else(bad_signature)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.fingerprint())
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey({})", self.public().fingerprint())
    }
}

/// The label and content. Keys get pasted into editors and YAML, so line lengths and stray white space do not count.
fn read_pem(text: &str) -> Option<(&str, Vec<u8>)> {
    let text = Some(text).filter(|text| text.len() <= MAX_PEM_BYTES)?;
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
    Some((label, STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?))
}

/// Masters compare keys as text, so this must be OpenSSL's form.
fn write_pem(label: &str, der: &[u8]) -> String {
    let body: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{body}-----END {label}-----\n")
}
