//! The options of a certificate or request, and a signing policy's say over them.

use super::names::{self, Name};
use super::{extensions, time};
use crate::base::{Error, Map, Result, Value, text};
use crate::engine::FromArgument;

const KNOWN: &str = "digest signing_private_key signing_private_key_passphrase signing_cert public_key private_key \
    private_key_passphrase csr subject serial_number not_before not_after days_valid copypath prepend_cn";
/// Salt takes these, and does nothing with them.
const WITHOUT_EFFECT: &str = "text version serial_bits timeout pkcs12_embed_private_key minions";

/// By their present names, and without those that have no value.
#[derive(Clone)]
pub struct Options(pub Map);

pub fn present_name(name: &str) -> &str {
    names::attribute_named(name).or(extensions::named(name)).unwrap_or(if name == "algorithm" {
        "digest"
    } else {
        name
    })
}

impl Options {
    pub fn new(given: &Map) -> Result<Self> {
        let mut all = Map::new();
        for (name, value) in given.iter().map(|(name, value)| (name.to_string(), value)) {
            let is_in = |list: &str| list.split_whitespace().any(|known| known == present_name(&name));
            if is_in(KNOWN) || names::attribute_named(&name).or(extensions::named(&name)).is_some() {
                all.extend((!value.is_null()).then(|| (present_name(&name).into(), value.clone())));
            } else if !is_in(WITHOUT_EFFECT) {
                let refusal = Error::unsupported(format!("natron does not support the argument '{name}'"));
                let known = KNOWN.split_whitespace().chain([
                    "subjectAltName",
                    "basicConstraints",
                    "keyUsage",
                    "extendedKeyUsage",
                ]);
                return Err(text::nearest(&name, known)
                    .into_iter()
                    .fold(refusal, |it, near| it.hint(format!("did you mean '{near}'?"))));
            }
        }
        Ok(Self(all))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| value.is_truthy())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(Value::to_string)
    }

    pub fn digest(&self) -> String {
        self.text("digest").unwrap_or("sha256".into())
    }

    pub fn time(&self, name: &str) -> Result<Option<i64>> {
        self.text(name).map(|text| time::parse(&text)).transpose()
    }

    pub fn subject(&self) -> Result<Name> {
        Name::of(self.get("subject").unwrap_or(&self.0.clone().into()))
    }

    /// What the policy sets wins.
    pub fn under(mut self, policy: &Map) -> Result<Self> {
        let mut policy = Self::new(policy)?.0;
        if policy.keys().any(|key| names::attribute_named(&key.to_string()).is_some()) {
            self.0.shift_remove("subject");
        }
        match (self.0.get("subject"), policy.get_mut("subject")) {
            (Some(Value::Map(asked)), Some(Value::Map(set))) => {
                *set = asked.clone().into_iter().chain(set.clone()).collect()
            }
            (Some(Value::List(asked)), Some(Value::List(set))) => set.extend(asked.clone()),
            _ => {}
        }
        // Salt lets `not_after` outlast the policy's `days_valid`.
        let limit = Option::<i64>::from_argument(policy.get("days_valid").cloned().unwrap_or_default(), None);
        let limit = limit.map_err(|why| Error::execution(format!("The policy's days_valid {why}")))?.map(time::in_days);
        if self.time("not_after")?.zip(limit).is_some_and(|(end, limit)| end > limit) {
            self.0.shift_remove("not_after");
        }
        self.0.extend(policy);
        Ok(self)
    }
}
