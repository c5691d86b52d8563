//! The files that hold a certificate and its chain: PEM, DER, PKCS#7 and PKCS#12.

use super::certificate::Certificate;
use super::der::{self, Item};
use super::keys::{self, Encoding, PrivateKey, PublicKey, Unreadable};
use super::pem;
use super::request::Request;
use crate::base::{Error, Result, Value};
use crate::engine::{OneOrMany, args};
use crate::modules::common::Given;

const PKCS7_DATA: &str = "1.2.840.113549.1.7.1";
const PKCS7_SIGNED: &str = "1.2.840.113549.1.7.2";

pub struct Container {
    pub certificate: Certificate,
    pub chain: Vec<Certificate>,
    pub encoding: Encoding,
    pub friendly_name: Option<String>,
    pub was_encrypted: bool,
}

fn in_pkcs7(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let signed =
        Item::parse(bytes).filter(|it| it.child(0).is_some_and(|oid| oid.oid() == PKCS7_SIGNED))?.child(1)?.child(0)?;
    Some(signed.find(der::NESTED_FIELD)?.children().iter().map(|it| it.whole.into()).collect())
}

impl Container {
    pub fn read(bytes: &[u8], passphrase: Option<&str>) -> Result<Result<Self, Unreadable>> {
        let (mut friendly_name, mut was_encrypted) = (None, false);
        let in_pem = |text: &[u8]| {
            pem::blocks(text).into_iter().filter(|it| it.label == "CERTIFICATE").map(|it| it.der).collect()
        };
        let (encoding, all): (_, Vec<_>) =
            match (Encoding::of(bytes), pem::der_of(bytes, "PKCS7").and_then(|it| in_pkcs7(&it))) {
                (Encoding::Pem, Some(all)) => (Encoding::Pkcs7Pem, all),
                (Encoding::Pem, None) => (Encoding::Pem, in_pem(bytes)),
                (_, Some(all)) => (Encoding::Pkcs7Der, all),
                _ if keys::is_pkcs12(bytes) => {
                    let Some((text, was_locked)) = keys::open_pkcs12(bytes, passphrase)? else {
                        return Ok(Err(Unreadable::locked(passphrase)));
                    };
                    // openssl prints the name's low bytes.
                    let attributes: String = text.iter().copied().map(char::from).collect();
                    let mut lines = attributes.lines().take_while(|line| !line.starts_with("-----BEGIN CERTIFICATE"));
                    friendly_name =
                        lines.find_map(|line| line.trim_start().strip_prefix("friendlyName: ")).map(Into::into);
                    was_encrypted = was_locked;
                    (Encoding::Pkcs12, in_pem(&text))
                }
                _ => (Encoding::Der, vec![bytes.into()]),
            };
        let mut all = all.iter().filter_map(|der| Certificate::parse(der));
        let first = all.next();
        let whole = |certificate| Self { certificate, chain: all.collect(), encoding, friendly_name, was_encrypted };
        Ok(first.map(whole).ok_or(Unreadable::NoKey))
    }
}

pub fn load_certificate(source: &Value) -> Result<Certificate> {
    let found = Container::read(&pem::source(source)?, None)?.map(|container| container.certificate);
    found.map_err(|_| Error::execution("Could not load the certificate as PEM, DER, PKCS#7 or PKCS#12."))
}

/// The key in a public key, a certificate, a request or a private key.
pub fn load_public_key(source: &Value, passphrase: Option<&str>) -> Result<PublicKey> {
    let bytes = pem::source(source)?;
    if let Some(key) = PublicKey::read(&bytes).or_else(|| Some(Request::read(&bytes)?.key)) {
        return Ok(key);
    }
    if let Ok(container) = Container::read(&bytes, passphrase)? {
        return Ok(container.certificate.body.key);
    }
    PrivateKey::read(&bytes, passphrase)?.map(|key| key.public).map_err(|why| match why {
        Unreadable::NoKey => Error::execution("Could not load key as certificate, public key, private key or CSR"),
        locked => locked.into(),
    })
}

args! {
    pub struct Packaging {
        /// `pem`, `der`, `pkcs7_pem`, `pkcs7_der` or `pkcs12`.
        pub encoding: String = "pem",
        /// Certificates to put after it, such as its issuer's.
        append_certs: OneOrMany<Value> = None,
    }

    pub struct Pkcs12 {
        /// Encrypts a PKCS#12 file.
        pub pkcs12_passphrase: Given<String> = None,
        /// Do so with the weak ciphers that old readers need.
        pkcs12_encryption_compat: bool = false,
        /// The certificate's name in such a file.
        pub pkcs12_friendlyname: Given<String> = None,
    }
}

impl Packaging {
    pub fn encoding(&self) -> Result<Encoding> {
        match Encoding::named(&self.encoding, Encoding::OF_CERTIFICATES)? {
            Encoding::Der if !self.append_certs.0.is_empty() => {
                Err(Error::execution("Cannot encode a certificate chain in DER"))
            }
            encoding => Ok(encoding),
        }
    }

    pub fn chain(&self) -> Result<Vec<Certificate>> {
        self.append_certs.0.iter().map(load_certificate).collect()
    }

    /// Only PKCS#12 asks for the key.
    pub fn pack(
        &self,
        certificate: Certificate,
        pkcs12: &Pkcs12,
        key: &dyn Fn() -> Result<Option<PrivateKey>>,
    ) -> Result<Vec<u8>> {
        let (encoding, all) = (self.encoding()?, [vec![certificate], self.chain()?].concat());
        let text = all.iter().map(Certificate::pem).collect::<Vec<_>>().join("\n");
        let ders = all.iter().map(|it| it.signed.der.clone()).collect::<Vec<_>>().concat();
        match encoding {
            Encoding::Pem => Ok(text.into()),
            Encoding::Der => Ok(ders),
            Encoding::Pkcs12 => {
                let needs_key = || {
                    Error::execution(
                        "Creating a PKCS12-encoded certificate without embedded private key is unsupported",
                    )
                };
                let (key, (_file, path)) = (key()?.ok_or_else(needs_key)?, keys::file_of(text.as_bytes())?);
                let name = pkcs12.pkcs12_friendlyname.0.iter().flat_map(|name| ["-name", name]);
                let words: Vec<_> = ["-in", &path].into_iter().chain(name).collect();
                key.pkcs12(&words, pkcs12.pkcs12_passphrase.0.as_deref(), pkcs12.pkcs12_encryption_compat)
            }
            Encoding::Pkcs7Pem | Encoding::Pkcs7Der => {
                let (none, data) = (der::item(der::SET, &[]), der::sequence(&[der::oid(PKCS7_DATA)?]));
                let signed = der::sequence(&[
                    der::number(der::INTEGER, 1),
                    none.clone(),
                    data,
                    der::item(der::NESTED_FIELD, &ders),
                    none,
                ]);
                Ok(encoding
                    .wrap("PKCS7", &der::sequence(&[der::oid(PKCS7_SIGNED)?, der::item(der::NESTED_FIELD, &signed)])))
            }
        }
    }
}
