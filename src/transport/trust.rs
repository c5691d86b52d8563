//! Which master keys a minion accepts.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::{Error, Result};
use crate::pki::{HashType, PublicKey, Signing};

#[derive(Debug, Default)]
pub struct Trust {
    /// The key of the master that was seen before, and the file in which it is or will be kept.
    pub pinned: Option<PublicKey>,
    pub pinned_file: PathBuf,
    /// `master_finger`
    pub finger: Option<(String, HashType)>,
    /// With `verify_master_pubkey_sign`: a key that this one has signed replaces the pinned one.
    pub signer: Option<PublicKey>,
    /// `always_verify_signature`: the pinned key needs the signature too.
    pub always_verify: bool,
}

impl Trust {
    /// The key in `pem`, if it is to be trusted. The caller still has to check that its sender holds it.
    pub fn judge(&self, pem: &[u8], signature: Option<&[u8]>) -> Result<PublicKey> {
        let key = PublicKey::from_pem(&String::from_utf8_lossy(pem)).map_err(|error| error.at("the master's key"))?;
        if let Some((expected, hash)) = &self.finger {
            let found = hash.fingerprint(&key.to_pem());
            if !found.eq_ignore_ascii_case(expected.trim()) {
                return Err(Error::protocol(format!(
                    "the master's key has the fingerprint {found}, not that in `master_finger`"
                ))
                .hint("compare with `natron key -F` on the master; salt-key 3008 prints another hash"));
            }
        }
        let is_pinned = self.pinned.as_ref() == Some(&key);
        match (&self.signer, signature) {
            (None, _) if self.pinned.is_some() && !is_pinned => Err(self.changed_key()),
            (None, _) => Ok(key),
            (Some(_), None) => Err(Error::protocol("the master's key has no signature")
                .hint("`verify_master_pubkey_sign` needs `master_sign_pubkey` on the master")),
            (Some(_), Some(_)) if is_pinned && !self.always_verify => Ok(key),
            (Some(signer), Some(signature)) if has_signed(signer, pem, signature) => Ok(key),
            (Some(_), Some(_)) => Err(Error::protocol("the master's key is not signed by our signing key")
                .hint("all masters need the same master_sign.pem")),
        }
    }

    /// The pinned key, unless another may take its place.
    pub(super) fn only_key(&self) -> Option<&PublicKey> {
        self.pinned.as_ref().filter(|_| self.signer.is_none())
    }

    pub(super) fn changed_key(&self) -> Error {
        Error::protocol("the master's key has changed")
            .hint(format!("if you changed it, remove {}; otherwise this is an impostor", self.pinned_file.display()))
    }
}

/// A stored signature may have been made with either algorithm, and over a file's text or the trimmed one.
fn has_signed(signer: &PublicKey, pem: &[u8], signature: &[u8]) -> bool {
    let Ok(signature) = STANDARD.decode(signature.trim_ascii()) else { return false };
    [Signing::Pkcs1v15Sha1, Signing::Pkcs1v15Sha224]
        .into_iter()
        .any(|signing| [pem, pem.trim_ascii()].iter().any(|text| signer.verify(signing, text, &signature).is_ok()))
}
