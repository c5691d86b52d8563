//! A certificate revocation list.

use super::containers::load_certificate;
use super::der::{self, Item, pretty_hex};
use super::extensions::{self, Context, Extensions};
use super::issuing::serial_number;
use super::keys::PrivateKey;
use super::names::Name;
use super::signed::Signed;
use super::{pem, time};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ignored, OneOrMany, args};
use crate::modules::common::Given;

pub const LABEL: &str = "X509 CRL";

pub struct Revocation {
    serial: Vec<u8>,
    /// `None` is the time of the first list that has it.
    date: Option<i64>,
    extensions: Extensions,
}

pub struct Body {
    pub issuer: Name,
    last_update: i64,
    pub next_update: Option<i64>,
    revoked: Vec<Revocation>,
    pub extensions: Extensions,
}

pub struct Crl {
    pub signed: Signed,
    pub body: Body,
}

impl Crl {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let signed = Signed::parse(&pem::der_of(bytes, LABEL)?)?;
        let parts: Vec<_> = signed.body().children().into_iter().skip_while(|it| it.tag == der::INTEGER).collect();
        let [_, issuer, last_update, rest @ ..] = &parts[..] else { return None };
        let entry = |it: Item| {
            Some(Revocation {
                serial: it.child(0)?.magnitude().into(),
                date: time::decode(it.child(1)?),
                extensions: Extensions::parse(it.child(2)),
            })
        };
        let with_tag = |tag| rest.iter().find(|it| it.tag == tag);
        let body = Body {
            issuer: Name(issuer.whole.into()),
            last_update: time::decode(*last_update)?,
            next_update: rest.first().copied().and_then(time::decode),
            revoked: with_tag(der::SEQUENCE)
                .map_or(Some(Vec::new()), |all| all.children().into_iter().map(entry).collect())?,
            extensions: Extensions::parse(with_tag(der::NESTED_FIELD).and_then(|it| it.child(0))),
        };
        Some(Self { signed, body })
    }

    pub fn load(source: &Value) -> Result<Self> {
        Self::read(&pem::source(source)?)
            .ok_or_else(|| Error::execution("Could not load the certificate revocation list."))
    }

    pub fn describe(&self) -> Map {
        let entry = |it: &Revocation| {
            let about = map! { "revocation_date" => it.date.map(time::show), "extensions" => it.extensions.to_map() };
            (pretty_hex(&it.serial).replace(':', "").into(), about.into())
        };
        map! {
            "issuer" => self.body.issuer.to_map(),
            "last_update" => time::show(self.body.last_update),
            "next_update" => self.body.next_update.map(time::show),
            "revoked_certificates" => self.body.revoked.iter().map(entry).collect::<Map>(),
            "extensions" => self.body.extensions.to_map(),
            "signature_algorithm" => self.signed.algorithm(),
        }
    }
}

impl Body {
    fn by_serial(&self) -> std::collections::HashMap<&[u8], &Revocation> {
        self.revoked.iter().map(|it| (&*it.serial, it)).collect()
    }

    /// The serial numbers that are `added`, `changed` and `removed`, if there are any.
    pub fn revocation_changes(&self, wanted: &Self) -> Option<Map> {
        let (old, new) = (self.by_serial(), wanted.by_serial());
        let those = |all: &Self, test: &dyn Fn(&Revocation) -> bool| {
            all.revoked.iter().filter(|it| test(it)).map(|it| pretty_hex(&it.serial)).collect::<Value>()
        };
        let differs = |was: &Revocation, it: &Revocation| {
            was.extensions.changes_to(&it.extensions).is_some() || it.date.is_some_and(|date| was.date != Some(date))
        };
        let changes = map! {
            "added" => those(wanted, &|it| !old.contains_key(&*it.serial)),
            "changed" => those(wanted, &|it| old.get(&*it.serial).is_some_and(|was| differs(was, it))),
            "removed" => those(self, &|it| !new.contains_key(&*it.serial)),
        };
        changes.values().any(Value::is_truthy).then_some(changes)
    }

    pub fn sign(&self, key: &PrivateKey, digest: &str, before: Option<&Self>) -> Result<Signed> {
        let before = before.map(Self::by_serial).unwrap_or_default();
        let entry = |it: &Revocation| {
            let date = it.date.or_else(|| before.get(&*it.serial)?.date).unwrap_or(self.last_update);
            Ok(der::sequence(&[der::unsigned(der::INTEGER, &it.serial), time::encode(date), it.extensions.encode()?]))
        };
        let rest = [
            self.issuer.0.clone(),
            time::encode(self.last_update),
            self.next_update.map(time::encode).unwrap_or_default(),
            der::optional(der::SEQUENCE, &self.revoked.iter().map(entry).collect::<Result<Vec<_>>>()?.concat()),
            der::optional(der::NESTED_FIELD, &self.extensions.encode()?),
        ];
        Signed::new(key, digest, |algorithm| der::sequence(&[der::number(der::INTEGER, 1), algorithm, rest.concat()]))
    }
}

args! {
    pub struct Specification {
        /// The authority's key.
        signing_private_key: Value,
        /// Maps, each with a `certificate` or a `serial_number`, and perhaps `not_after`, `revocation_date` and `extensions`.
        revoked: OneOrMany<Map>,
        /// The authority's certificate.
        signing_cert: Value,
        /// The key's passphrase.
        signing_private_key_passphrase: Given<String> = None,
        /// List certificates that have expired too.
        include_expired: bool = false,
        /// The days until the next list is due: 100 unless given.
        days_valid: Option<i64> = None,
        /// The signature's hash.
        pub digest: String = "sha256",
        /// `pem` or `der`.
        pub encoding: String = "pem",
        /// The list's own. In a state, `cRLNumber: auto` counts up.
        extensions: Option<Map> = None,
        _text: Ignored = None,
    }
}

impl Specification {
    /// `number` is what `cRLNumber: auto` stands for.
    pub fn build(&self, number: i128) -> Result<(Body, PrivateKey)> {
        let key = PrivateKey::load(&self.signing_private_key, self.signing_private_key_passphrase.0.as_deref())?;
        let authority = load_certificate(&self.signing_cert)?;
        authority.require_key(&key)?;
        let context = Context { subject_key: None, authority: Some(authority.authority()) };
        let mut given = self.extensions.clone().unwrap_or_default();
        given
            .get_mut("cRLNumber")
            .filter(|it| it.as_str() == Some("auto"))
            .into_iter()
            .for_each(|it| *it = number.into());
        let revoked = self.revoked.0.iter().filter_map(|it| self.revocation(it, &context).transpose());
        let body = Body {
            issuer: authority.body.subject,
            last_update: time::now(),
            next_update: Some(time::in_days(self.days_valid.unwrap_or(100))),
            revoked: revoked.collect::<Result<_>>()?,
            extensions: Extensions::build_all(&given, extensions::CRL, &context)?,
        };
        Ok((body, key))
    }

    /// `None` if it has expired.
    fn revocation(&self, given: &Map, context: &Context) -> Result<Option<Revocation>> {
        // The older form is a label over a list of maps.
        let given: Map = match (given.len(), given.first()) {
            (1, Some((_, Value::List(parts)))) => parts.iter().filter_map(Value::as_map).flat_map(Map::clone).collect(),
            _ => given.clone(),
        };
        let time_at = |key| given.get(key).map(|it| time::parse(&it.to_string())).transpose();
        let (serial, not_after) = match (given.get("certificate"), given.get("serial_number")) {
            (Some(source), _) => load_certificate(source).map(|it| (it.body.serial, Some(it.body.not_after)))?,
            (_, Some(serial)) => (serial_number(serial)?, time_at("not_after")?),
            _ => return Err(Error::execution("Need serial_number or certificate")),
        };
        let mut own = given.get("extensions").and_then(Value::as_map).cloned().unwrap_or_default();
        own.extend(given.get("reason").map(|reason| ("CRLReason".into(), reason.clone())));
        let extensions = Extensions::build_all(&own, extensions::CRL_ENTRY, context)?;
        let is_listed = self.include_expired || not_after.is_none_or(|end| end >= time::now());
        Ok(Some(Revocation { serial, date: time_at("revocation_date")?, extensions }).filter(|_| is_listed))
    }
}
