//! The extensions of certificates, requests and revocation lists.

mod build;
mod show;

pub use build::{Authority, Context};

use super::der::{self, Item};
use crate::base::{Error, Map, Result, Value, map};

/// The documents that may have an extension.
pub const CERTIFICATE: u8 = 1;
pub const REQUEST: u8 = 2;
pub const CRL: u8 = 4;
pub const CRL_ENTRY: u8 = 8;

struct Kind {
    /// Salt's name, and then its older ones, with `|` between them.
    names: &'static str,
    oid: &'static str,
    places: u8,
    build: fn(&Value, &Context) -> Result<Vec<u8>>,
    show: fn(Item) -> Option<Map>,
}

macro_rules! kinds {
    ($($names:literal, $oid:literal, $places:expr, $build:ident, $show:ident;)*) => {
        &[$(Kind { names: $names, oid: $oid, places: $places, build: build::$build, show: show::$show }),*]
    };
}

const KINDS: &[Kind] = kinds! {
    "basicConstraints|X509v3 Basic Constraints", "2.5.29.19", CERTIFICATE | REQUEST, basic_constraints, basic_constraints;
    "keyUsage|X509v3 Key Usage", "2.5.29.15", CERTIFICATE | REQUEST, key_usage, key_usage;
    "extendedKeyUsage|X509v3 Extended Key Usage", "2.5.29.37", CERTIFICATE | REQUEST, purposes, purposes;
    "subjectKeyIdentifier|X509v3 Subject Key Identifier", "2.5.29.14", CERTIFICATE | REQUEST, subject_key, subject_key;
    "authorityKeyIdentifier|X509v3 Authority Key Identifier", "2.5.29.35", CERTIFICATE | CRL, authority_key, authority_key;
    "issuerAltName|X509v3 Issuer Alternative Name|issuserAltName", "2.5.29.18", CERTIFICATE | CRL, names, names;
    "authorityInfoAccess|Authority Information Access", "1.3.6.1.5.5.7.1.1", CERTIFICATE | CRL, access, access;
    "subjectAltName|X509v3 Subject Alternative Name", "2.5.29.17", CERTIFICATE | REQUEST, names, names;
    "crlDistributionPoints|X509v3 CRL Distribution Points", "2.5.29.31", CERTIFICATE, points, points;
    "issuingDistributionPoint|X509v3 Issuing Distribution Point", "2.5.29.28", CRL, issuing_point, issuing_point;
    "certificatePolicies|X509v3 Certificate Policies", "2.5.29.32", CERTIFICATE | REQUEST, policies, policies;
    "policyConstraints|X509v3 Policy Constraints", "2.5.29.36", CERTIFICATE | REQUEST, policy_constraints, policy_constraints;
    "inhibitAnyPolicy|X509v3 Inhibit Any Policy", "2.5.29.54", CERTIFICATE | REQUEST, number, number;
    "nameConstraints|X509v3 Name Constraints", "2.5.29.30", CERTIFICATE | REQUEST, name_constraints, name_constraints;
    "noCheck|OCSP No Check", "1.3.6.1.5.5.7.48.1.5", CERTIFICATE | REQUEST, no_check, no_check;
    "tlsfeature|TLS Feature", "1.3.6.1.5.5.7.1.24", CERTIFICATE | REQUEST, features, features;
    "cRLNumber|CRLNumber|X509v3 CRLNumber", "2.5.29.20", CRL, number, number;
    "deltaCRLIndicator|X509v3 Delta CRL Indicator", "2.5.29.27", CRL, number, number;
    "freshestCRL|x509v3 Freshest CRL", "2.5.29.46", CRL, points, points;
    "certificateIssuer", "2.5.29.29", CRL_ENTRY, names, names;
    "CRLReason", "2.5.29.21", CRL_ENTRY, reason, reason;
    "invalidityDate", "2.5.29.24", CRL_ENTRY, date, date;
};

/// What a list of changes calls these.
const IN_CHANGES: [(&str, &str); 4] = [
    ("crlDistributionPoints", "cRLDistributionPoints"),
    ("noCheck", "OCSPNoCheck"),
    ("tlsfeature", "TLSFeature"),
    ("CRLReason", "cRLReason"),
];
const NEVER_CRITICAL: [&str; 5] =
    ["subjectKeyIdentifier", "authorityKeyIdentifier", "authorityInfoAccess", "cRLNumber", "freshestCRL"];

impl Kind {
    fn name(&self) -> &'static str {
        self.names.split('|').next().unwrap_or_default()
    }
}

/// Salt's present name for an extension that has this one.
pub fn named(name: &str) -> Option<&'static str> {
    KINDS.iter().find(|kind| kind.names.split('|').any(|own| own == name)).map(Kind::name)
}

#[derive(Clone)]
struct Extension {
    oid: String,
    is_critical: bool,
    value: Vec<u8>,
}

impl Extension {
    fn kind(&self) -> Option<&'static Kind> {
        KINDS.iter().find(|kind| kind.oid == self.oid)
    }

    fn shown(&self) -> Option<Map> {
        let mut all = map! { "critical" => self.is_critical };
        all.extend((self.kind()?.show)(Item::parse(&self.value)?)?);
        Some(all)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.is_critical == other.is_critical
            && (self.value == other.value || self.shown().is_some_and(|it| Some(it) == other.shown()))
    }
}

#[derive(Clone, Default)]
pub struct Extensions(Vec<Extension>);

impl Extensions {
    pub fn parse(list: Option<Item>) -> Self {
        let one = |item: Item| {
            let is_critical = item.find(der::BOOLEAN).is_some_and(|flag| flag.content != [0]);
            Some(Extension { oid: item.child(0)?.oid(), is_critical, value: item.find(der::OCTETS)?.content.into() })
        };
        Self(list.unwrap_or_default().children().into_iter().filter_map(one).collect())
    }

    /// Takes those keys of `given` that name an extension.
    pub fn build(given: &Map, place: u8, context: &Context) -> Result<Self> {
        let mut all = Vec::new();
        for kind in KINDS {
            let (name, value) = (kind.name(), given.get(kind.name()));
            let Some(value) = value.filter(|value| !value.is_null()) else { continue };
            let (is_critical, value) = build::without_critical(value);
            if kind.places & place == 0 {
                return Err(Error::execution(format!("This kind of document cannot have {name}")));
            }
            let value = (kind.build)(&value, context).map_err(|error| error.at(name))?;
            all.push(Extension {
                oid: kind.oid.into(),
                is_critical: is_critical && !NEVER_CRITICAL.contains(&name),
                value,
            });
        }
        Ok(Self(all))
    }

    /// The same, where every key must name one.
    pub fn build_all(given: &Map, place: u8, context: &Context) -> Result<Self> {
        let renamed = |(name, value): (&Value, &Value)| {
            let own = named(&name.to_string())
                .ok_or_else(|| Error::unsupported(format!("natron does not know the extension '{name}'")))?;
            Ok((own.into(), value.clone()))
        };
        Self::build(&given.iter().map(renamed).collect::<Result<_>>()?, place, context)
    }

    /// Adds those of a request that it may ask for, and that are not here yet.
    pub fn adopt(&mut self, requested: &Self) {
        for extension in &requested.0 {
            if extension.kind().is_some_and(|kind| kind.places & REQUEST != 0 && self.value(kind.name()).is_none()) {
                self.0.push(extension.clone());
            }
        }
    }

    pub fn value(&self, name: &str) -> Option<Item<'_>> {
        Item::parse(&self.0.iter().find(|it| it.kind().is_some_and(|kind| kind.name() == name))?.value)
    }

    /// Nothing if there are none.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let one = |it: &Extension| {
            Ok(der::sequence(&[
                der::oid(&it.oid)?,
                der::flag(der::BOOLEAN, it.is_critical),
                der::item(der::OCTETS, &it.value),
            ]))
        };
        Ok(der::optional(der::SEQUENCE, &self.0.iter().map(one).collect::<Result<Vec<_>>>()?.concat()))
    }

    pub fn to_map(&self) -> Map {
        self.0.iter().filter_map(|it| Some((it.kind()?.name().into(), it.shown()?.into()))).collect()
    }

    /// The `added`, `changed` and `removed` ones, if there are any.
    pub fn changes_to(&self, wanted: &Self) -> Option<Map> {
        let name = |it: &Extension| {
            let name = it.kind().map_or("Unknown OID", Kind::name);
            IN_CHANGES.iter().find(|(own, _)| *own == name).map_or(name, |(_, other)| other)
        };
        let like = |all: &Self, it: &Extension| all.0.iter().find(|own| own.oid == it.oid).map(|own| own.is_like(it));
        let those = |from: &Self, other, verdict| {
            from.0.iter().filter(|it| like(other, it) == verdict).map(name).collect::<Value>()
        };
        let changes = map! {
            "added" => those(wanted, self, None), "changed" => those(wanted, self, Some(false)), "removed" => those(self, wanted, None),
        };
        changes.values().any(Value::is_truthy).then_some(changes)
    }
}

const KEY_USAGES: [&str; 9] = [
    "digitalSignature",
    "nonRepudiation",
    "keyEncipherment",
    "dataEncipherment",
    "keyAgreement",
    "keyCertSign",
    "cRLSign",
    "encipherOnly",
    "decipherOnly",
];
const PURPOSES: [(&str, &str); 13] = [
    ("serverAuth", "1.3.6.1.5.5.7.3.1"),
    ("clientAuth", "1.3.6.1.5.5.7.3.2"),
    ("codeSigning", "1.3.6.1.5.5.7.3.3"),
    ("emailProtection", "1.3.6.1.5.5.7.3.4"),
    ("timeStamping", "1.3.6.1.5.5.7.3.8"),
    ("OCSPSigning", "1.3.6.1.5.5.7.3.9"),
    ("msSmartcardLogin", "1.3.6.1.4.1.311.20.2.2"),
    ("pkInitKDC", "1.3.6.1.5.2.3.5"),
    ("ipsecIKE", "1.3.6.1.5.5.7.3.17"),
    ("msCodeInd", "1.3.6.1.4.1.311.2.1.21"),
    ("msCodeCom", "1.3.6.1.4.1.311.2.1.22"),
    ("msCTLSign", "1.3.6.1.4.1.311.10.3.1"),
    ("msEFS", "1.3.6.1.4.1.311.10.3.4"),
];
const ACCESS_METHODS: [(&str, &str); 3] =
    [("OCSP", "1.3.6.1.5.5.7.48.1"), ("caIssuers", "1.3.6.1.5.5.7.48.2"), ("caRepository", "1.3.6.1.5.5.7.48.5")];
/// By their number in a revocation list's entry.
const REASONS: [&str; 11] = [
    "unspecified",
    "keyCompromise",
    "cACompromise",
    "affiliationChanged",
    "superseded",
    "cessationOfOperation",
    "certificateHold",
    "",
    "removeFromCRL",
    "privilegeWithdrawn",
    "aACompromise",
];
/// By their bit in a distribution point.
const REASON_BITS: [&str; 9] =
    ["", REASONS[1], REASONS[2], REASONS[3], REASONS[4], REASONS[5], REASONS[6], REASONS[9], REASONS[10]];
const FEATURES: [(&str, u64); 2] = [("status_request", 5), ("status_request_v2", 17)];
const PRACTICE_STATEMENT: &str = "1.3.6.1.5.5.7.2.1";
const USER_NOTICE: &str = "1.3.6.1.5.5.7.2.2";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;
    use crate::base::yaml;

    fn built(given: &str) -> Result<Extensions> {
        Extensions::build_all(yaml::load(given, "test").unwrap().as_map().unwrap(), 0xff, &Context::default())
    }

    #[test]
    fn text_and_data_say_the_same() {
        let text = "{basicConstraints: 'critical, CA:TRUE, pathlen:1', keyUsage: 'critical cRLSign, keyCertSign',
            subjectAltName: 'DNS:a.example, IP:::1', nameConstraints: 'permitted;IP:10.0.0.0/8', tlsfeature: status_request}";
        let data = "{basicConstraints: {critical: true, ca: true, pathlen: 1}, keyUsage: [keyCertSign, critical, cRLSign],
            subjectAltName: [dns: a.example, 'IP:::1'], nameConstraints: {permitted: ['IP:10.0.0.0/8']}, tlsfeature: [status_request]}";
        assert_eq!(built(text).unwrap().encode().unwrap(), built(data).unwrap().encode().unwrap());
    }

    #[test]
    fn a_misspelt_usage_is_refused() {
        assert!(built("{keyUsage: keyCertsign}").is_err());
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn any_value_is_shown_or_left_out(kind in 0..KINDS.len(), content in prop::collection::vec(prop::sample::select(&[0u8, 1, 2, 3, 0x30, 0x80, 0xa0][..]), 0..12)) {
            let extension = Extension { oid: KINDS[kind].oid.into(), is_critical: true, value: der::sequence(&[content]) };
            let bytes = Extensions(vec![extension.clone()]).encode().unwrap();
            prop_assert!(Extensions::parse(Item::parse(&bytes)).0[0].is_like(&extension));
            prop_assert!(extension.shown().is_none_or(|shown| shown.len() > 1));
        }
    }

    #[test]
    fn a_request_does_not_describe_its_issuer() {
        let all = KINDS.iter().map(|kind| Extension { oid: kind.oid.into(), is_critical: false, value: vec![5, 0] });
        let mut issued = Extensions::default();
        issued.adopt(&Extensions(all.collect()));
        assert!(issued.value("subjectAltName").is_some());
        for name in ["authorityInfoAccess", "authorityKeyIdentifier", "issuerAltName", "crlDistributionPoints"] {
            assert!(issued.value(name).is_none(), "{name}");
        }
    }
}
