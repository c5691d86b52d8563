//! What certificates, requests and revocation lists share: a body, and a signature over it.

use super::der::{self, Item};
use super::keys::{PrivateKey, PublicKey};
use crate::base::{Error, Result};

/// A digest, with its algorithms' ids for RSA and for ECDSA.
const DIGESTS: [(&str, &str, &str); 11] = [
    ("sha1", "1.2.840.113549.1.1.5", "1.2.840.10045.4.1"),
    ("sha224", "1.2.840.113549.1.1.14", "1.2.840.10045.4.3.1"),
    ("sha256", "1.2.840.113549.1.1.11", "1.2.840.10045.4.3.2"),
    ("sha384", "1.2.840.113549.1.1.12", "1.2.840.10045.4.3.3"),
    ("sha512", "1.2.840.113549.1.1.13", "1.2.840.10045.4.3.4"),
    ("sha512_224", "1.2.840.113549.1.1.15", ""),
    ("sha512_256", "1.2.840.113549.1.1.16", ""),
    ("sha3_224", "2.16.840.1.101.3.4.3.13", "2.16.840.1.101.3.4.3.9"),
    ("sha3_256", "2.16.840.1.101.3.4.3.14", "2.16.840.1.101.3.4.3.10"),
    ("sha3_384", "2.16.840.1.101.3.4.3.15", "2.16.840.1.101.3.4.3.11"),
    ("sha3_512", "2.16.840.1.101.3.4.3.16", "2.16.840.1.101.3.4.3.12"),
];
const EDWARDS: [(&str, &str); 2] = [("ed25519", "1.3.101.112"), ("ed448", "1.3.101.113")];
const PSS: &str = "1.2.840.113549.1.1.10";

pub fn digest_named(name: &str) -> Result<&'static str> {
    let names = DIGESTS.map(|(name, ..)| name);
    let found = names.into_iter().find(|own| own.eq_ignore_ascii_case(name));
    found.ok_or_else(|| Error::execution(format!("Invalid value '{name}' for digest. Valid: {}", names.join(", "))))
}

#[derive(Clone, PartialEq)]
pub struct Signed {
    pub der: Vec<u8>,
}

impl Signed {
    pub fn parse(der: &[u8]) -> Option<Self> {
        let tags: Vec<_> = Item::parse(der)?.children().iter().map(|part| part.tag).collect();
        (tags == [der::SEQUENCE, der::SEQUENCE, der::BITS]).then(|| Self { der: der.into() })
    }

    /// `body` gets the signature's algorithm, which most bodies repeat.
    pub fn new(key: &PrivateKey, digest: &str, body: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Result<Self> {
        let (digest, kind) = (digest_named(digest)?, key.public.kind());
        let (_, for_rsa, for_ec) = DIGESTS.into_iter().find(|(name, ..)| *name == digest).unwrap_or_default();
        let (algorithm, digest) = match (kind, EDWARDS.iter().find(|(name, _)| Some(*name) == kind)) {
            (_, Some((_, oid))) => (der::oid(oid)?, None),
            (Some("rsa"), _) => ([der::oid(for_rsa)?, der::item(der::NULL, &[])].concat(), Some(digest)),
            (Some("ec"), _) if !for_ec.is_empty() => (der::oid(for_ec)?, Some(digest)),
            _ => return Err(Error::execution(format!("This key cannot sign with {digest}"))),
        };
        let algorithm = der::sequence(&[algorithm]);
        let body = body(algorithm.clone());
        let signature = der::item(der::BITS, &[&[0], &key.sign(&body, digest)?[..]].concat());
        Ok(Self { der: der::sequence(&[body, algorithm, signature]) })
    }

    fn part(&self, index: usize) -> Item<'_> {
        Item::parse(&self.der).and_then(|it| it.child(index)).unwrap_or_default()
    }

    pub fn body(&self) -> Item<'_> {
        self.part(0)
    }

    fn oid(&self) -> String {
        self.part(1).child(0).unwrap_or_default().oid()
    }

    pub fn digest(&self) -> Option<&'static str> {
        let oid = self.oid();
        if oid != PSS {
            return DIGESTS.iter().find(|(_, for_rsa, for_ec)| [*for_rsa, *for_ec].contains(&&*oid)).map(|it| it.0);
        }
        let hash = self.part(1).child(1)?.find(der::NESTED_FIELD).and_then(|it| it.child(0)?.child(0));
        hash.map_or(Some("sha1"), |it| {
            ["sha256", "sha384", "sha512", "sha224"].get(usize::from(*it.content.last()?).checked_sub(1)?).copied()
        })
    }

    /// Keys of the Edwards kinds have no choice.
    pub fn has_other_digest(&self, wanted: &str) -> Result<bool> {
        digest_named(wanted).map(|wanted| self.digest().is_some_and(|own| own != wanted))
    }

    /// As OpenSSL calls it.
    pub fn algorithm(&self) -> String {
        let oid = self.oid();
        match (self.digest(), EDWARDS.iter().find(|(_, own)| *own == oid)) {
            _ if oid == PSS => "rsassaPss".into(),
            (_, Some((name, _))) => (*name).into(),
            (Some(digest), _) if oid.starts_with("1.2.840.113549") => format!("{digest}WithRSAEncryption"),
            (Some(digest), _) if oid.starts_with("1.2.840.10045") => format!("ecdsa-with-{}", digest.to_uppercase()),
            _ => oid,
        }
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> Result<bool> {
        let signature = self.part(2).content.get(1..).unwrap_or_default();
        key.verifies(self.body().whole, signature, self.digest(), self.oid() == PSS)
    }
}
