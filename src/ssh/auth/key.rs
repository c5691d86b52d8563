//! Presents one key or certificate to the server.

use std::sync::Arc;
use std::time::Duration;

use russh::client::{AuthResult, Handle};
use russh::keys::agent::AgentIdentity;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg};

use super::Failure;
use crate::ssh::Route;
use crate::ssh::handler::Handler;
use crate::ssh::keys::{Holder, KeyFile, Offer, Offers};

/// A server that lists its signature algorithms does so with the end of the key exchange, or never.
const ALGORITHM_LIST_WAIT: Duration = Duration::from_millis(100);

/// `None` if the key could not be presented; `offers` then says why.
pub async fn present(
    handle: &mut Handle<Handler>,
    route: &Route,
    offer: &Offer,
    offers: &mut Offers<'_>,
) -> Result<Option<AuthResult>, Failure> {
    let fingerprint = || offer.key.fingerprint(HashAlg::Sha256);
    let hashes = hashes_to_try(handle, route, offer).await;
    if hashes.is_empty() {
        let algorithm = offer.key.algorithm();
        offers.problems.push(format!("the key {} needs `PubkeyAcceptedAlgorithms +{algorithm}`", fingerprint()));
    }
    let mut answer = None;
    for hash in hashes {
        let signer = &mut Signer { holder: &offer.holder, offers };
        let user = &route.user;
        let outcome = match (&offer.certificate, &offer.holder) {
            (Some(certificate), _) => {
                handle.authenticate_certificate_with(user, certificate.clone(), hash, signer).await
            }
            // These signatures are so cheap that asking first whether the key would do only wastes a round trip.
            (None, Holder::Memory(key)) if !offer.key.algorithm().is_rsa() => {
                let key = PrivateKeyWithHashAlg::new(key.private.clone(), None);
                Ok(handle.authenticate_publickey_direct(user, key).await?)
            }
            (None, _) => handle.authenticate_publickey_with(user, offer.key.clone(), hash, signer).await,
        };
        match outcome {
            Ok(refused @ AuthResult::Failure { partial_success: false, .. }) => answer = Some(refused),
            Ok(accepted) => return Ok(Some(accepted)),
            Err(NotSigned::HungUp) => return Err(Failure::HungUp(Vec::new())),
            Err(NotSigned::Locked(file)) => return Err(Failure::Locked(file)),
            Err(NotSigned::Declined) => offers.problems.push(format!("the key {} would not sign", fingerprint())),
        }
    }
    Ok(answer)
}

/// Only RSA has a choice of hash, in which `None` is SHA-1.
async fn hashes_to_try(handle: &Handle<Handler>, route: &Route, offer: &Offer) -> Vec<Option<HashAlg>> {
    let is_rsa = offer.key.algorithm().is_rsa();
    let is_permitted = |hash: &Option<HashAlg>| {
        let algorithm = if is_rsa { Algorithm::Rsa { hash: *hash } } else { offer.key.algorithm() };
        let name = match offer.certificate {
            Some(_) => format!("{}-cert-v01@openssh.com", algorithm.as_str().trim_end_matches("@openssh.com")),
            None => algorithm.to_string(),
        };
        route.algorithms.user_keys.contains(&name.as_str())
    };
    if !is_rsa {
        return [None].into_iter().filter(is_permitted).collect();
    }
    let (sha256, sha512) = (Some(HashAlg::Sha256), Some(HashAlg::Sha512));
    match tokio::time::timeout(ALGORITHM_LIST_WAIT, handle.best_supported_rsa_hash()).await {
        Ok(Ok(Some(None))) => [None].into_iter().filter(is_permitted).collect(),
        Ok(Ok(Some(best))) => [best, sha256, None].into_iter().filter(is_permitted).take(1).collect(),
        _ => {
            [sha256, sha512].into_iter().find(is_permitted).into_iter().chain(Some(None).filter(is_permitted)).collect()
        }
    }
}

struct Signer<'a, 'b> {
    holder: &'a Holder,
    offers: &'a mut Offers<'b>,
}

enum NotSigned {
    HungUp,
    Locked(Arc<KeyFile>),
    Declined,
}

impl From<russh::SendError> for NotSigned {
    fn from(_: russh::SendError) -> Self {
        Self::HungUp
    }
}

impl russh::Signer for Signer<'_, '_> {
    type Error = NotSigned;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        hash: Option<HashAlg>,
        request: Vec<u8>,
    ) -> Result<Vec<u8>, NotSigned> {
        let signed = match (self.holder, &mut self.offers.agent) {
            (Holder::Memory(key), _) => key.sign(hash, request),
            (Holder::Agent(identity), Some(agent)) => agent.sign_request(identity, hash, request).await.ok(),
            (Holder::Agent(_), None) => None,
            (Holder::Locked(file), _) => return Err(NotSigned::Locked(file.clone())),
        };
        signed.ok_or(NotSigned::Declined)
    }
}
