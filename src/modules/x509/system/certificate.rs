//! A certificate.

use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::der::{self, Item, pretty_hex};
use super::extensions::{Authority, Extensions};
use super::keys::{PrivateKey, PublicKey};
use super::names::Name;
use super::signed::Signed;
use super::{pem, time};
use crate::base::{Error, Map, Result, map};

/// All that is signed.
#[derive(Clone)]
pub struct Body {
    pub serial: Vec<u8>,
    pub issuer: Name,
    pub not_before: i64,
    pub not_after: i64,
    pub subject: Name,
    pub key: PublicKey,
    pub extensions: Extensions,
}

#[derive(Clone)]
pub struct Certificate {
    pub signed: Signed,
    pub body: Body,
    pub version: i128,
}

impl Body {
    pub fn sign(self, key: &PrivateKey, digest: &str) -> Result<Certificate> {
        if self.not_after <= self.not_before || self.serial.is_empty() || self.serial.len() > 20 {
            return Err(Error::execution(
                "A certificate must end after it begins, and have a serial number of 1 to 20 bytes",
            ));
        }
        let extensions = der::optional(der::NESTED_FIELD + 3, &self.extensions.encode()?);
        let signed = Signed::new(key, digest, |algorithm| {
            der::sequence(&[
                der::item(der::NESTED_FIELD, &der::number(der::INTEGER, 2)),
                der::unsigned(der::INTEGER, &self.serial),
                algorithm,
                self.issuer.0.clone(),
                der::sequence(&[time::encode(self.not_before), time::encode(self.not_after)]),
                self.subject.0.clone(),
                self.key.0.clone(),
                extensions,
            ])
        })?;
        Ok(Certificate { signed, body: self, version: 3 })
    }
}

impl Certificate {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let signed = Signed::parse(bytes)?;
        let (version, parts) = (signed.body().find(der::NESTED_FIELD), signed.body().children());
        let [serial, _, issuer, validity, subject, key, ..] = parts[version.iter().count()..] else { return None };
        let [not_before, not_after] = [0, 1].map(|index| time::decode(validity.child(index)?));
        let body = Body {
            serial: serial.magnitude().into(),
            issuer: Name(issuer.whole.into()),
            not_before: not_before?,
            not_after: not_after?,
            subject: Name(subject.whole.into()),
            key: PublicKey(key.whole.into()),
            extensions: Extensions::parse(signed.body().find(der::NESTED_FIELD + 3).and_then(|it| it.child(0))),
        };
        let version = version.and_then(|it| it.child(0)).and_then(Item::number).unwrap_or(0).saturating_add(1);
        Some(Self { signed, body, version })
    }

    pub fn pem(&self) -> String {
        pem::encode("CERTIFICATE", &self.signed.der)
    }

    pub fn authority(&self) -> Authority {
        let Body { extensions, key, issuer, serial, .. } = &self.body;
        Authority {
            key_identifier: extensions
                .value("subjectKeyIdentifier")
                .map_or_else(|| key.identifier(), |it| it.content.into()),
            issued: Some((issuer.0.clone(), serial.clone())),
            alternative_names: extensions.value("subjectAltName").map(|names| names.content.into()),
        }
    }

    pub fn require_key(&self, key: &PrivateKey) -> Result<()> {
        let mismatch = || Error::execution("Signing private key does not match the certificate's public key");
        (self.body.key == key.public).then_some(()).ok_or_else(mismatch)
    }

    pub fn describe(&self) -> Map {
        let (Body { serial, issuer, subject, key, extensions, .. }, bytes) = (&self.body, &self.signed.der);
        map! {
            "version" => self.version,
            "key_size" => key.size(),
            "key_type" => key.kind(),
            "serial_number" => pretty_hex(serial),
            "fingerprints" => map! {
                "sha1" => pretty_hex(&Sha1::digest(bytes)),
                "sha256" => pretty_hex(&Sha256::digest(bytes)),
                "md5" => pretty_hex(&md5::compute(bytes).0),
            },
            "subject" => subject.to_map(), "subject_hash" => subject.hash(), "subject_str" => subject.text(),
            "issuer" => issuer.to_map(), "issuer_hash" => issuer.hash(), "issuer_str" => issuer.text(),
            "not_before" => time::show(self.body.not_before),
            "not_after" => time::show(self.body.not_after),
            "public_key" => key.pem(),
            "extensions" => extensions.to_map(),
            "signature_algorithm" => self.signed.algorithm(),
        }
    }
}
