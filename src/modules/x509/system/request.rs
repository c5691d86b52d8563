//! A certificate signing request.

use super::der::{self, Item};
use super::extensions::{self, Context, Extensions};
use super::keys::{PrivateKey, PublicKey};
use super::names::Name;
use super::pem;
use super::policy::Options;
use super::signed::Signed;
use crate::base::{Error, Map, Result, Value, map};

const EXTENSION_REQUEST: &str = "1.2.840.113549.1.9.14";
pub const LABEL: &str = "CERTIFICATE REQUEST";

pub struct Request {
    pub signed: Signed,
    pub has_valid_version: bool,
    pub subject: Name,
    pub key: PublicKey,
    pub extensions: Extensions,
}

impl Request {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let signed = Signed::parse(&pem::der_of(bytes, LABEL)?)?;
        let [version, subject, key, attributes] = signed.body().children()[..] else { return None };
        let is_for_extensions = |it: &Item| it.child(0).is_some_and(|oid| oid.oid() == EXTENSION_REQUEST);
        let extensions = attributes.children().into_iter().find(is_for_extensions).and_then(|it| it.child(1)?.child(0));
        (attributes.tag == der::NESTED_FIELD).then(|| Self {
            has_valid_version: version.content == [0],
            subject: Name(subject.whole.into()),
            key: PublicKey(key.whole.into()),
            extensions: Extensions::parse(extensions),
            signed: signed.clone(),
        })
    }

    pub fn load(source: &Value) -> Result<Self> {
        Self::read(&pem::source(source)?)
            .ok_or_else(|| Error::execution("Could not load the certificate signing request."))
    }

    /// The subject and extensions that the options ask for.
    pub fn wanted(options: &Options, key: &PrivateKey) -> Result<(Name, Extensions)> {
        let context = Context { subject_key: Some(&key.public), authority: None };
        Ok((options.subject()?, Extensions::build(&options.0, extensions::REQUEST, &context)?))
    }

    pub fn make(options: &Options, key: &PrivateKey) -> Result<Signed> {
        let (subject, extensions) = Self::wanted(options, key)?;
        let attribute = match der::optional(der::SET, &extensions.encode()?) {
            none if none.is_empty() => none,
            all => der::sequence(&[der::oid(EXTENSION_REQUEST)?, all]),
        };
        let parts =
            [der::number(der::INTEGER, 0), subject.0, key.public.0.clone(), der::item(der::NESTED_FIELD, &attribute)];
        Signed::new(key, &options.digest(), |_| der::sequence(&parts))
    }

    pub fn describe(&self) -> Map {
        let Self { subject, key, extensions, .. } = self;
        map! {
            "key_size" => key.size(),
            "key_type" => key.kind(),
            "subject" => subject.to_map(), "subject_hash" => subject.hash(), "subject_str" => subject.text(),
            "public_key_hash" => der::pretty_hex(&key.identifier()),
            "extensions" => extensions.to_map(),
        }
    }
}
