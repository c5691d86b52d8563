//! Makes a certificate from its options, here or at a `ca_server`.

use super::certificate::{Body, Certificate};
use super::containers::{load_certificate, load_public_key};
use super::extensions::{self, Authority, Context, Extensions};
use super::keys::PrivateKey;
use super::policy::Options;
use super::request::{self, Request};
use super::{der, pem, time};
use crate::base::{Error, Map, Result, Value, text};
use crate::engine::{Ctx, FromArgument, Probe, args};
use crate::host::{Follow, Host, Ownership};
use crate::modules::signing::{self, Service};

pub const SERVICE: Service = Service { setting: "x509_signing_policies", function: "x509.sign_remote_certificate" };

args! {
    pub struct Signer {
        /// The host that signs, or `controller`.
        pub ca_server: Option<String> = None,
        /// One of the signer's `x509_signing_policies`, which override the other arguments.
        pub signing_policy: Option<String> = None,
    }
}

/// A number, or hex digits.
pub fn serial_number(given: &Value) -> Result<Vec<u8>> {
    let bytes = match given {
        Value::Int(number @ 0..) => Some(number.to_be_bytes().into()),
        Value::Bytes(bytes) => Some(bytes.clone()),
        other => hex::decode(other.to_string().replace(':', "")).ok(),
    };
    let bytes = bytes.ok_or_else(|| Error::execution(format!("Could not parse serial number {given}")))?;
    Ok(der::without_zeros(&bytes).into())
}

impl Options {
    fn key(&self, name: &str) -> Result<Option<PrivateKey>> {
        self.get(name)
            .map(|source| PrivateKey::load(source, self.text(&format!("{name}_passphrase")).as_deref()))
            .transpose()
    }

    /// The key that the certificate is for, if it is at hand.
    pub fn own_key(&self) -> Result<Option<PrivateKey>> {
        self.key(if self.get("signing_cert").is_some() { "private_key" } else { "signing_private_key" })
    }

    /// With the signer's certificate and key, as far as they are given.
    pub fn draft(&self) -> Result<(Body, Option<Certificate>, Option<PrivateKey>)> {
        let (authority, signing_key) =
            (self.get("signing_cert").map(load_certificate).transpose()?, self.key("signing_private_key")?);
        let request = self.get("csr").map(Request::load).transpose()?;
        let given_key = match (self.key("private_key")?, self.get("public_key")) {
            (Some(key), _) => Some(key.public),
            (_, Some(source)) => Some(load_public_key(source, None)?),
            _ => request.as_ref().map(|request| request.key.clone()),
        };
        let key = match (&authority, &signing_key, given_key) {
            (None, None, _) => {
                return Err(Error::execution(
                    "Creating a certificate locally at least requires a signing private key.",
                ));
            }
            (None, Some(own), Some(other)) if other != own.public => {
                return Err(Error::execution(
                    "Without a signing_cert the certificate is self-signed, so it cannot be for another key",
                ));
            }
            (None, Some(own), _) => own.public.clone(),
            (Some(authority), signing_key, key) => {
                signing_key.iter().try_for_each(|signing_key| authority.require_key(signing_key))?;
                key.ok_or_else(|| {
                    Error::execution("A certificate with a signing_cert needs a public_key, private_key or csr")
                })?
            }
        };
        let itself = || Authority { key_identifier: key.identifier(), issued: None, alternative_names: None };
        let context = Context {
            subject_key: Some(&key),
            authority: Some(authority.as_ref().map_or_else(itself, Certificate::authority)),
        };
        let mut extensions = Extensions::build(&self.0, extensions::CERTIFICATE, &context)?;
        request.iter().for_each(|request| extensions.adopt(&request.extensions));
        let days = Option::<i64>::from_argument(self.0.get("days_valid").cloned().unwrap_or_default(), None);
        let days = days.map_err(|why| Error::invocation(format!("'days_valid' {why}")))?;
        let (subject, random) = (self.subject()?, Value::from(text::random_hex(19)?));
        let body = Body {
            serial: serial_number(self.0.get("serial_number").unwrap_or(&random))?,
            issuer: authority.as_ref().map_or(&subject, |authority| &authority.body.subject).clone(),
            not_before: self.time("not_before")?.unwrap_or(time::now()),
            not_after: self.time("not_after")?.unwrap_or(time::in_days(days.unwrap_or(365))),
            subject,
            key,
            extensions,
        };
        Ok((body, authority, signing_key))
    }

    pub fn issue(&self, host: &Host) -> Result<Certificate> {
        let (body, _, key) = self.draft()?;
        let key = key.ok_or_else(|| {
            Error::execution("Creating a certificate locally at least requires a signing private key.")
        })?;
        let certificate = body.sign(&key, &self.digest())?;
        if let Some(folder) = self.text("copypath") {
            let name =
                certificate.body.subject.to_map().shift_remove("CN").filter(|_| self.get("prepend_cn").is_some());
            let name = name.map(|name| format!("{name}-").replace('/', "_")).unwrap_or_default();
            let path = format!("{folder}/{name}{}.crt", hex::encode(&certificate.body.serial).trim_start_matches('0'));
            let private = Ownership { mode: Some(0o600), ..Ownership::default() };
            host.write_file(path.as_ref(), Follow::Folders, private, certificate.pem().as_bytes())?;
        }
        Ok(certificate)
    }

    /// No private key and no path leaves the host.
    fn to_send(&self) -> Result<Map> {
        let mut sent = self.0.clone();
        sent.retain(|name, _| !name.to_string().starts_with("private_key"));
        let key = match self.key("private_key")? {
            Some(key) => Some(key.public),
            None => self.get("public_key").map(|source| load_public_key(source, None)).transpose()?,
        };
        sent.extend(key.map(|key| ("public_key".into(), key.pem().into())));
        let request = self.get("csr").map(Request::load).transpose()?;
        sent.extend(request.map(|request| ("csr".into(), pem::encode(request::LABEL, &request.signed.der).into())));
        signing::refuse_signers_options(&sent).map(|()| sent)
    }
}

impl Signer {
    /// A remote one has no keys.
    pub fn policy(&self, probe: &Probe) -> Result<Map> {
        SERVICE.policy(probe, self.ca_server.as_deref(), self.signing_policy.as_deref())
    }

    pub fn issue(&self, cx: &Ctx, options: &Options) -> Result<Certificate> {
        match &self.ca_server {
            Some(server) => {
                load_certificate(&SERVICE.ask(cx, server, self.signing_policy.as_deref(), options.to_send()?)?)
            }
            None => options.clone().under(&self.policy(&Probe::new(cx))?)?.issue(cx.host()),
        }
    }

    /// The key that goes into a PKCS#12 file.
    pub fn own_key(&self, probe: &Probe, options: &Options) -> Result<Option<PrivateKey>> {
        if self.ca_server.is_some() {
            options.key("private_key")
        } else {
            options.clone().under(&self.policy(probe)?)?.own_key()
        }
    }
}
