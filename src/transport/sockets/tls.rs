//! Salt's `ssl` setting, for both ends of the `tcp` transport.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CipherSuite, ClientConfig};
use tokio::net::TcpStream;

use super::stream::Connection;
use crate::base::config::Setting;
use crate::base::{Error, Result, Value, text};
use crate::host::web::certificates::{self, Verifier};

/// Python's names that allow TLS 1.2.
const VERSIONS: [&str; 5] =
    ["PROTOCOL_TLS", "PROTOCOL_TLS_CLIENT", "PROTOCOL_TLS_SERVER", "PROTOCOL_SSLv23", "PROTOCOL_TLSv1_2"];
/// OpenSSL's names for the ciphers of TLS 1.2 that rustls has.
const CIPHERS: [(&str, CipherSuite); 6] = [
    ("ECDHE-ECDSA-AES128-GCM-SHA256", CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-ECDSA-AES256-GCM-SHA384", CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-RSA-AES128-GCM-SHA256", CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-RSA-AES256-GCM-SHA384", CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-RSA-CHACHA20-POLY1305", CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
];

pub fn is_on(setting: &Setting) -> bool {
    !setting.is_null() && setting.flag() != Ok(Some(false))
}

/// Salt would pass over the setting, and send without TLS.
pub fn needs_tcp(setting: &Setting) -> Error {
    setting.fault("needs `transport: tcp`").hint("ZeroMQ has no TLS")
}

/// `cert_reqs`: whether the other end must have a certificate.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    None,
    Optional,
    Required,
}

struct Options {
    provider: Arc<CryptoProvider>,
    own: Option<Arc<SingleCertAndKey>>,
    authorities: Vec<CertificateDer<'static>>,
    need: Option<Need>,
}

impl Options {
    #[expect(deprecated, reason = "the other provider, aws-lc, is too large for the payload")]
    fn read(setting: &Setting) -> Result<Self> {
        let mut provider = rustls::crypto::ring::default_provider();
        let (mut certificate_file, mut key_file, mut authorities, mut need) = (None, None, Vec::new(), None);
        let entries = if setting.node.to_value() == Value::Bool(true) { Vec::new() } else { setting.entries()? };
        for entry in entries.iter().filter(|entry| !entry.is_null()) {
            match entry.key.as_str() {
                "certfile" => certificate_file = entry.path()?,
                "keyfile" => key_file = entry.path()?,
                "ca_certs" | "verify_locations" => {
                    for file in entry.list()? {
                        authorities.extend(read_certificates(&entry.locate(&file))?);
                    }
                }
                "cert_reqs" => {
                    need = entry.parsed("CERT_REQUIRED, CERT_OPTIONAL or CERT_NONE", |name| match name {
                        "CERT_NONE" => Some(Need::None),
                        "CERT_OPTIONAL" => Some(Need::Optional),
                        "CERT_REQUIRED" => Some(Need::Required),
                        _ => None,
                    })?;
                }
                "ssl_version" => {
                    entry.parsed("PROTOCOL_TLS or PROTOCOL_TLSv1_2", |name| VERSIONS.contains(&name).then_some(()))?;
                }
                "ciphers" => keep_ciphers(entry, &mut provider)?,
                _ => return Err(entry.fault("is not supported in `ssl`")),
            }
        }
        let own = match (&certificate_file, &key_file) {
            (Some(file), key) => Some(own_certificate(file, key.as_ref().unwrap_or(file), &provider)?),
            (None, Some(_)) => return Err(setting.fault("has a `keyfile`, but no `certfile`")),
            (None, None) => None,
        };
        Ok(Self { provider: provider.into(), own, authorities, need })
    }
}

/// As in OpenSSL, the list says nothing of TLS 1.3.
fn keep_ciphers(entry: &Setting, provider: &mut CryptoProvider) -> Result<()> {
    let list = entry.text()?.unwrap_or_default();
    let names: Vec<_> = list.split([':', ',', ' ']).filter(|name| !name.is_empty()).collect();
    if names.iter().any(|name| !name.contains('-') || name.contains(['!', '+', '@']) || name.starts_with('-')) {
        return Err(entry.fault("must name each cipher in full").hint("natron has only ECDHE with GCM or ChaCha20"));
    }
    let is_left_out = |suite| CIPHERS.iter().any(|(name, known)| *known == suite && !names.contains(name));
    provider.cipher_suites.retain(|suite| !is_left_out(suite.suite()));
    Ok(())
}

/// The parser's own message may quote a line of a key.
fn pem_fault(path: &Path, error: pem::Error) -> Error {
    match error {
        pem::Error::Io(cause) => Error::config(text::os_error(&cause)).at(path.display()),
        _ => Error::config("this is not the PEM file that TLS needs").at(path.display()),
    }
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    all.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| pem_fault(path, error))
}

pub fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_file(path).map_err(|error| pem_fault(path, error))
}

/// rustls' own comparison of the two would refuse a certificate of version 1.
fn own_certificate(file: &Path, key_file: &Path, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
    let chain = read_certificates(file)?;
    let key = provider.key_provider.load_private_key(read_key(key_file)?);
    let key = key.map_err(|cause| Error::config(cause.to_string()).at(key_file.display()))?;
    if key.public_key().is_none_or(|public| certificates::key_of(&chain[0]).ok() != Some(public)) {
        return Err(Error::config(format!("{} is not the key of {}", key_file.display(), file.display())));
    }
    Ok(Arc::new(CertifiedKey::new(chain, key).into()))
}

pub struct Client {
    config: ClientConfig,
    verifier: Verifier,
}

impl Client {
    pub fn read(setting: &Setting) -> Result<Self> {
        let Options { provider, own, mut authorities, need } = Options::read(setting)?;
        if authorities.is_empty() && need != Some(Need::None) {
            authorities = certificates::of_system().ok_or_else(|| setting.fault("needs `ca_certs`"))?;
        }
        let trusted = (need != Some(Need::None)).then_some(authorities);
        let verifier = Verifier::new(trusted, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|cause| setting.fault(cause))?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier.clone()));
        let config = match own {
            Some(own) => builder.with_client_cert_resolver(own),
            None => builder.with_no_client_auth(),
        };
        Ok(Self { config, verifier })
    }

    /// Salt compares the certificate with the address alone, so either will do.
    pub(super) async fn secure(&self, stream: TcpStream, host: &str, address: IpAddr) -> io::Result<Connection> {
        let mut config = self.config.clone();
        config.dangerous().set_certificate_verifier(Arc::new(self.verifier.clone().or_named(address.into())));
        let name = ServerName::try_from(host.to_owned()).unwrap_or_else(|_| address.into());
        let secured = tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
        Ok(Connection::of_halves(tokio::io::split(secured)))
    }
}

#[cfg(feature = "controller")]
pub struct Server(tokio_rustls::TlsAcceptor);

#[cfg(feature = "controller")]
impl Server {
    pub fn read(setting: &Setting) -> Result<Self> {
        let Options { provider, own, authorities, need } = Options::read(setting)?;
        let own = own.ok_or_else(|| setting.fault("needs `certfile` and `keyfile`"))?;
        let algorithms = provider.signature_verification_algorithms;
        let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|cause| setting.fault(cause))?;
        let builder = match (need, authorities.is_empty()) {
            (Some(Need::None), _) | (None, true) => builder.with_no_client_auth(),
            (_, true) => return Err(setting.fault("needs `ca_certs`, to check the minions' certificates")),
            _ => {
                let verifier = Verifier::new(Some(authorities), algorithms).for_clients(need != Some(Need::Optional));
                builder.with_client_cert_verifier(Arc::new(verifier))
            }
        };
        Ok(Self(Arc::new(builder.with_cert_resolver(own)).into()))
    }

    pub async fn secure(&self, stream: TcpStream) -> io::Result<Connection> {
        let secured = tokio::time::timeout(super::stream::GRACE, self.0.accept(stream)).await??;
        Ok(Connection::of_halves(tokio::io::split(secured)))
    }
}
