//! Which certificates are accepted. webpki decides, but it refuses three kinds that are common inside
//! organisations, and that OpenSSL accepts: a trusted one that calls itself an authority, one of version 1, and one that
//! names its server only by the common name.

#[cfg(feature = "controller")]
mod clients;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280::{ID_CE_NAME_CONSTRAINTS, ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};

type Certificate = CertificateInner<Raw>;

const SYSTEM_FILES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The authorities that this machine trusts.
pub fn of_system() -> Option<Vec<CertificateDer<'static>>> {
    SYSTEM_FILES.iter().find_map(|file| std::fs::read(file).ok()).as_deref().map(in_bundle)
}

pub fn in_bundle(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

pub fn key_of(encoded: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    public_key(&read(encoded)?)
}

#[derive(Clone, Debug)]
pub struct Verifier {
    /// `None` accepts any certificate.
    trusted: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
    /// Will do in place of the name that was asked for.
    other_name: Option<ServerName<'static>>,
}

impl Verifier {
    pub fn new(trusted: Option<Vec<CertificateDer<'static>>>, algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { trusted, algorithms, other_name: None }
    }

    #[must_use]
    pub fn or_named(self, name: ServerName<'static>) -> Self {
        Self { other_name: Some(name), ..self }
    }

    #[cfg(feature = "controller")]
    pub fn for_clients(self, is_mandatory: bool) -> clients::ClientVerifier {
        clients::ClientVerifier { verifier: self, is_mandatory }
    }

    fn check_issuer(
        &self,
        (encoded, certificate): (&CertificateDer, &Certificate),
        trusted: &[CertificateDer<'static>],
        now: UnixTime,
        check_chain: impl FnOnce(&RootCertStore) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (fields, is_trusted) = (certificate.tbs_certificate(), trusted.iter().any(|it| it == encoded));
        if !is_trusted && fields.version() != Version::V1 {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let checked = check_chain(&roots);
            // One that signed itself is refused as an authority, which does not tell the cure.
            let is_own_issuer = fields.issuer() == fields.subject();
            return checked.map_err(|error| if is_own_issuer { CertificateError::UnknownIssuer.into() } else { error });
        }
        let (signed, signature) = (fields.to_der().map_err(bad_encoding)?, certificate.signature().raw_bytes());
        let has_signed = |issuer: Certificate| {
            issuer.tbs_certificate().subject() == fields.issuer()
                && public_key(&issuer).is_ok_and(|key| is_signed(&key, self.algorithms.all, &signed, signature))
        };
        let validity = fields.validity();
        if !is_trusted && !readable(trusted).any(has_signed) {
            Err(CertificateError::UnknownIssuer.into())
        } else if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            Err(CertificateError::NotValidYet.into())
        } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            Err(CertificateError::Expired.into())
        } else {
            Ok(())
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        encoded: &CertificateDer,
        intermediates: &[CertificateDer],
        server: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let certificate = read(encoded)?;
        self.check_issuer((encoded, &certificate), trusted, now, |roots| {
            let parsed = ParsedCertificate::try_from(encoded)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)
        })?;
        let check_name = |name: &ServerName| {
            if has_extension(&certificate, ID_CE_SUBJECT_ALT_NAME) {
                verify_server_name(&ParsedCertificate::try_from(encoded)?, name)
            } else if !has_common_name(&certificate, name) || has_limited_issuer(&certificate, intermediates, trusted)?
            {
                Err(CertificateError::NotValidForName.into())
            } else {
                Ok(())
            }
        };
        let checked = check_name(server);
        let checked =
            checked.or_else(|error| self.other_name.iter().find_map(|name| check_name(name).ok()).ok_or(error));
        checked.map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(&read(certificate)?)?;
        let mut of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_right = of_scheme.any(|(_, algorithms)| is_signed(&key, algorithms, message, signed.signature()));
        is_right.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(&read(certificate)?)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn bad_encoding(_: x509_cert::der::Error) -> Error {
    CertificateError::BadEncoding.into()
}

fn read(encoded: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(encoded).map_err(bad_encoding)
}

fn readable(all: &[CertificateDer]) -> impl Iterator<Item = Certificate> {
    all.iter().filter_map(|encoded| read(encoded).ok())
}

fn public_key(certificate: &Certificate) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    Ok(certificate.tbs_certificate().subject_public_key_info().to_der().map_err(bad_encoding)?.into())
}

fn is_signed(
    key: &SubjectPublicKeyInfoDer,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = webpki::RawPublicKeyEntity::try_from(key);
    key.is_ok_and(|key| algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok()))
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate.tbs_certificate().extensions().into_iter().flatten().any(|extension| extension.extn_id == id)
}

fn has_common_name(certificate: &Certificate, server: &ServerName) -> bool {
    let Ok(Some(name)) = certificate.tbs_certificate().subject().common_name() else { return false };
    let (name, wanted) = (name.value().to_ascii_lowercase(), server.to_str().to_ascii_lowercase());
    match (name.strip_prefix("*."), server) {
        (Some(domain), ServerName::DnsName(_)) => {
            domain.contains('.') && wanted.split_once('.').is_some_and(|it| it.1 == domain)
        }
        _ => name == wanted,
    }
}

/// webpki holds only the alternative names to an authority's name constraints, so a common name would evade them.
fn has_limited_issuer(
    certificate: &Certificate,
    intermediates: &[CertificateDer],
    trusted: &[CertificateDer],
) -> Result<bool, Error> {
    let sent = intermediates.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let is_limited = |it: &Certificate| has_extension(it, ID_CE_NAME_CONSTRAINTS);
    let is_issuer = |root: &Certificate| {
        sent.iter().chain([certificate]).any(|it| it.tbs_certificate().issuer() == root.tbs_certificate().subject())
    };
    Ok(sent.iter().any(is_limited) || readable(trusted).any(|root| is_limited(&root) && is_issuer(&root)))
}
