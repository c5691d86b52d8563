//! Signs login requests with a private key.

use std::sync::{Arc, OnceLock};

use ring::signature::{RSA_PKCS1_SHA256, RSA_PKCS1_SHA512, RsaKeyPair};
use russh::keys::signature::Signer;
use russh::keys::ssh_encoding::Encode;
use russh::keys::ssh_key::Signature;
use russh::keys::{Algorithm, HashAlg, PrivateKey, pkcs8};

pub struct SigningKey {
    pub private: Arc<PrivateKey>,
    /// russh sets an RSA key up anew for each signature. ring is several times faster, but takes only common sizes.
    prepared: OnceLock<Option<RsaKeyPair>>,
}

impl SigningKey {
    pub fn new(private: PrivateKey) -> Self {
        Self { private: Arc::new(private), prepared: OnceLock::new() }
    }

    /// Returns the request with its signature appended.
    pub fn sign(&self, hash: Option<HashAlg>, mut request: Vec<u8>) -> Option<Vec<u8>> {
        let signature: Signature = match self.private.key_data().rsa() {
            Some(rsa) => self.sign_prepared(hash, &request).or_else(|| (rsa, hash).try_sign(&request).ok())?,
            None => self.private.try_sign(&request).ok()?,
        };
        signature.encode_prefixed(&mut request).ok()?;
        Some(request)
    }

    fn sign_prepared(&self, hash: Option<HashAlg>, request: &[u8]) -> Option<Signature> {
        let padding = if hash? == HashAlg::Sha256 { &RSA_PKCS1_SHA256 } else { &RSA_PKCS1_SHA512 };
        let prepare = || RsaKeyPair::from_pkcs8(&pkcs8::encode_pkcs8(&self.private).ok()?).ok();
        let key = self.prepared.get_or_init(prepare).as_ref()?;
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(padding, &ring::rand::SystemRandom::new(), request, &mut signature).ok()?;
        Signature::new(Algorithm::Rsa { hash }, signature).ok()
    }
}
