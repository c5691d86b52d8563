//! The same rules for a client's certificate, which needs no name.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use super::{Verifier, read};

#[derive(Debug)]
pub struct ClientVerifier {
    pub(super) verifier: Verifier,
    pub(super) is_mandatory: bool,
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.is_mandatory
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        encoded: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let Verifier { trusted, algorithms, .. } = &self.verifier;
        let trusted = trusted.as_deref().unwrap_or_default();
        let checked = self.verifier.check_issuer((encoded, &read(encoded)?), trusted, now, |roots| {
            let usage = webpki::KeyUsage::client_auth();
            let chain = webpki::EndEntityCert::try_from(encoded).and_then(|own| {
                own.verify_for_usage(algorithms.all, &roots.roots, intermediates, now, usage, None, None).map(drop)
            });
            chain.map_err(|cause| match cause {
                webpki::Error::UnknownIssuer => CertificateError::UnknownIssuer.into(),
                other => Error::General(format!("the certificate is refused: {other}")),
            })
        });
        checked.map(|()| ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.supported_verify_schemes()
    }
}
