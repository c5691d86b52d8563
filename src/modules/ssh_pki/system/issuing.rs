//! Makes a certificate from its options and a signing policy, here or at a `ca_server`.

use super::certificate::{Body, Certificate, load_public_key};
use super::keys::{PrivateKey, PublicKey};
use crate::base::{Error, Map, Result, Value, text};
use crate::engine::{Ctx, FromArgument, OneOrMany, Probe, args};
use crate::host::{Follow, Host, Ownership};
use crate::modules::signing::{self, Service};
use crate::modules::x509::system::issuing::serial_number;
use crate::modules::x509::system::time;

pub const SERVICE: Service = Service { setting: "ssh_signing_policies", function: "ssh_pki.sign_remote_certificate" };
const KNOWN: &str = "cert_type signing_private_key signing_private_key_passphrase public_key private_key \
    private_key_passphrase serial_number not_before not_after ttl critical_options extensions valid_principals \
    all_principals key_id copypath";

args! {
    pub struct Signer {
        /// The host that signs, or `controller`.
        pub ca_server: Option<String> = None,
        /// One of the signer's `ssh_signing_policies`, which limit the other arguments.
        pub signing_policy: Option<String> = None,
    }
}

/// Seconds, or a number with `s`, `m`, `h` or `d`.
pub fn seconds(given: &Value) -> Result<i64> {
    let text = given.to_string();
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', time::DAY)];
    let (digits, unit) =
        units.into_iter().find_map(|(letter, unit)| Some((text.strip_suffix(letter)?, unit))).unwrap_or((&text, 1));
    let number =
        digits.parse::<f64>().map_err(|_| Error::execution(format!("'{text}' is not a span of time, such as 12h")))?;
    Ok((number * unit as f64) as i64)
}

fn names(value: Option<&Value>) -> Result<Option<Vec<String>>> {
    let read =
        |value: &Value| OneOrMany::from_argument(value.clone(), None).map(|names| names.0).map_err(Error::invocation);
    value.filter(|value| !value.is_null()).map(read).transpose()
}

/// Without those that have no value.
#[derive(Clone)]
pub struct Options(Map);

impl Options {
    pub fn new(mut given: Map) -> Result<Self> {
        if let Some(name) =
            given.keys().find(|name| !KNOWN.split_whitespace().any(|known| name.as_str() == Some(known)))
        {
            return Err(Error::unsupported(format!("natron does not support the argument '{name}'")));
        }
        given.retain(|_, value| !value.is_null());
        Ok(Self(given))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| value.is_truthy())
    }

    fn time(&self, name: &str) -> Result<Option<i64>> {
        self.get(name).map(|text| time::parse(&text.to_string())).transpose()
    }

    fn key(&self, name: &str) -> Result<Option<PrivateKey>> {
        let passphrase = self.get(&format!("{name}_passphrase")).map(Value::to_string);
        self.get(name).map(|given| PrivateKey::load(given, passphrase.as_deref())).transpose()
    }

    fn public_key(&self) -> Result<PublicKey> {
        match (self.key("private_key")?, self.get("public_key")) {
            (Some(key), _) => Ok(key.public),
            (_, Some(given)) => load_public_key(given, None),
            _ => Err(Error::execution("Need public_key or private_key to derive public key to sign")),
        }
    }

    pub fn signing_key(&self) -> Result<PrivateKey> {
        let missing = || Error::execution("Creating a certificate locally at least requires a signing private key.");
        self.key("signing_private_key")?.ok_or_else(missing)
    }

    /// A policy sets some options, and has defaults and limits for others.
    pub fn under(mut self, policy: &Map) -> Result<Self> {
        let mut policy = policy.clone();
        let mut take = |name: &str| policy.shift_remove(name).filter(|value| !value.is_null());
        for kind in ["critical_options", "extensions"] {
            let map = |value: Option<Value>| value.and_then(|it| it.as_map().cloned()).unwrap_or_default();
            let allowed =
                names(take(&format!("allowed_{kind}")).as_ref())?.filter(|names| !names.contains(&"*".into()));
            let mut all = map(take(&format!("default_{kind}")));
            let is_allowed = |name: &Value| allowed.as_ref().is_none_or(|names| names.contains(&name.to_string()));
            all.extend(map(self.0.shift_remove(kind)).into_iter().filter(|(name, _)| is_allowed(name)));
            all.extend(map(take(kind)));
            self.0.insert(kind.into(), all.into());
        }
        let (allowed, usual) = (take("valid_principals"), names(take("default_valid_principals").as_ref())?);
        if let Some(allowed) = names(take("allowed_valid_principals").or(allowed).as_ref())? {
            let asked = names(self.get("valid_principals"))?.or(self.get("all_principals").map(|_| allowed.clone()));
            let granted: Vec<_> = asked.into_iter().flatten().filter(|name| allowed.contains(name)).collect();
            self.0.shift_remove("all_principals");
            self.0.insert(
                "valid_principals".into(),
                if granted.is_empty() { usual.unwrap_or(allowed) } else { granted }.into(),
            );
        }
        let usual = take("ttl").as_ref().map(seconds).transpose()?;
        if let Some(longest) = take("max_ttl").as_ref().map(seconds).transpose()?.or(usual) {
            let start = self.time("not_before")?.unwrap_or(time::now());
            let asked = self.time("not_after")?.map(|end| end - start).or(self.get("ttl").map(seconds).transpose()?);
            let end = start.saturating_add(asked.map_or(usual.unwrap_or(longest), |asked| asked.min(longest)));
            self.0.extend(
                [("not_before", start), ("not_after", end)].map(|(name, at)| (name.into(), time::show(at).into())),
            );
        }
        for unused in ["minions", "signing_public_key"] {
            take(unused);
        }
        self.0.extend(Self::new(policy)?.0);
        Ok(self)
    }

    pub fn draft(&self) -> Result<Body> {
        let is_for_host = match self.get("cert_type").and_then(Value::as_str) {
            Some(kind @ ("user" | "host")) => kind == "host",
            _ => return Err(Error::execution("Cert type needs to be either `user` or `host`")),
        };
        let principals = names(self.get("valid_principals"))?.or(self.get("all_principals").map(|_| Vec::new()));
        let ttl = self.0.get("ttl").map_or(Ok(if is_for_host { 30 * time::DAY } else { time::DAY }), seconds)?;
        let serial = serial_number(self.0.get("serial_number").unwrap_or(&text::random_hex(7)?.into()))?;
        if serial.len() > 8 {
            return Err(Error::execution("A serial number may have at most 8 bytes"));
        }
        let set = |name| {
            let all =
                self.get(name).and_then(Value::as_map).into_iter().flatten().filter(|(_, value)| value.is_truthy());
            all.map(|(name, value)| (name.clone(), value.as_bool().map_or(value.to_string().into(), Value::from)))
                .collect()
        };
        Ok(Body {
            key: self.public_key()?,
            serial: serial.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)),
            is_for_host,
            key_id: self.0.get("key_id").map(Value::to_string),
            principals: principals.ok_or_else(|| {
                Error::execution("Must either set all_principals to true or specify principals to allow")
            })?,
            not_before: self.time("not_before")?.unwrap_or(time::now()),
            not_after: self.time("not_after")?.unwrap_or(time::now().saturating_add(ttl)),
            critical_options: set("critical_options"),
            extensions: set("extensions"),
        })
    }

    pub fn issue(&self, host: &Host) -> Result<Certificate> {
        let key = self.signing_key()?;
        let certificate = self.draft()?.sign(&key)?;
        if let Some(folder) = self.get("copypath") {
            let path = format!("{folder}/{:x}.crt", certificate.body.serial);
            host.write_file(path.as_ref(), Follow::Folders, Ownership::default(), certificate.line.as_bytes())?;
        }
        Ok(certificate)
    }
}

impl Signer {
    pub fn policy(&self, probe: &Probe) -> Result<Map> {
        SERVICE.policy(probe, self.ca_server.as_deref(), self.signing_policy.as_deref())
    }

    pub fn issue(&self, cx: &Ctx, options: Options) -> Result<Certificate> {
        let Some(server) = &self.ca_server else {
            return options.under(&self.policy(&Probe::new(cx))?)?.issue(cx.host());
        };
        let mut sent = options.0.clone().with("public_key", options.public_key()?.text().into());
        sent.retain(|name, _| !name.to_string().starts_with("private_key"));
        signing::refuse_signers_options(&sent)?;
        Certificate::load(&SERVICE.ask(cx, server, self.signing_policy.as_deref(), sent)?)
    }
}
