//! Checks the signature of a source, or of the file that holds its checksum.

use std::io::Write;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::{Context, Error, Result, Value};
use crate::engine::{FromArgument, OneOrMany, Probe, Url, args};
use crate::modules::common::Given;
use crate::modules::file::functions::checksum::{Subject, Sum};
use crate::modules::gpg::system::Place;
use crate::modules::gpg::system::signatures::Signers;
use crate::modules::openssl::system::keys::PublicKey;

args! {
    pub struct Signatures {
        /// The place of the source's detached signature, or `True` if it holds its own.
        signature: Given<Value> = None,
        /// The same for the file that `source_hash` names.
        source_hash_sig: Given<Value> = None,
        signers: Signers,
        /// The file of keys that may have signed. Unless given, the user's own keys.
        keyring: Given<String> = None,
        /// gpg's folder.
        gnupghome: Given<PathBuf> = None,
        /// `asymmetric` takes plain signatures, with public keys or their places in `signed_by_any` and `signed_by_all`.
        sig_backend: String = "gpg",
    }
}

fn read(probe: &Probe, place: &str, noun: &str) -> Result<std::rc::Rc<[u8]>> {
    let url = Url::parse(place, &probe.saltenv())?;
    probe.files().load(&url)?.ok_or_else(|| Error::execution(format!("{noun} {url} not found")))
}

fn is_detached(signature: &Value) -> bool {
    matches!(signature, Value::Str(_) | Value::List(_))
}

/// Whether a text is one signed message, with nothing around it that the signature would not cover.
fn is_wholly_signed(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<_> = text.trim().lines().map(str::trim_end).collect();
    let marks: Vec<_> = lines.iter().copied().filter(|line| line.starts_with("-----")).collect();
    let is_one_message = matches!(
        marks[..],
        ["-----BEGIN PGP SIGNED MESSAGE-----", "-----BEGIN PGP SIGNATURE-----", "-----END PGP SIGNATURE-----"]
            | ["-----BEGIN PGP MESSAGE-----", "-----END PGP MESSAGE-----"]
    );
    !text.contains("-----BEGIN PGP")
        || (is_one_message && (lines.first(), lines.last()) == (marks.first(), marks.last()))
}

impl Signatures {
    /// Returns what an inline signature covers.
    fn verify(
        &self,
        probe: &Probe,
        signature: &Value,
        write: &dyn Fn(&mut dyn Write) -> Result<()>,
    ) -> Result<Vec<u8>> {
        match &*self.sig_backend {
            "gpg" => {}
            "asymmetric" => return self.verify_plain(probe, signature, write).map(|()| Vec::new()),
            other => {
                return Err(
                    Error::unsupported(format!("natron has no sig_backend '{other}'")).hint("use gpg or asymmetric")
                );
            }
        }
        if signature.as_list().is_some() {
            return Err(Error::execution("gpg takes one file of signatures, not a list"));
        }
        let detached = signature.as_str().map(|place| read(probe, place, "Detached signature file")).transpose()?;
        let place = Place {
            user: Given(None),
            gnupghome: Given(self.gnupghome.0.clone()),
            keyring: Given(self.keyring.0.clone()),
        };
        self.signers.verify(&place.open(probe)?, write, detached.as_deref(), None)?.require()
    }

    /// Signatures such as `openssl dgst -sign` makes, raw or in base64.
    fn verify_plain(&self, probe: &Probe, places: &Value, write: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
        let fail = |why: &str| Err(Error::execution(format!("The file's signature could not be verified: {why}")));
        let Signers { signed_by_any: OneOrMany(any), signed_by_all: OneOrMany(all) } = &self.signers;
        if !self.signers.are_named() || !is_detached(places) {
            return fail("it needs the signature's place, and signed_by_any or signed_by_all");
        }
        let (mut message, mut signatures) = (Vec::new(), Vec::new());
        write(&mut message)?;
        for place in OneOrMany::<String>::from_argument(places.clone(), None).map_err(Error::invocation)?.0 {
            let bytes = read(probe, &place, "Detached signature file")?;
            let packed: Vec<_> = bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            signatures.push(STANDARD.decode(packed).unwrap_or_else(|_| bytes.to_vec()));
        }
        let has_signed = |given: &String| -> Result<bool> {
            let bytes =
                if given.contains("-----BEGIN") { given.as_bytes().into() } else { read(probe, given, "Public key")? };
            let key = PublicKey::read(&bytes).ok_or_else(|| Error::execution("A signer is not a public key"))?;
            let digest = matches!(key.kind(), Some("rsa" | "ec")).then_some("sha256");
            let verdicts = signatures.iter().map(|it| key.verifies(&message, it, digest, key.kind() == Some("rsa")));
            Ok(verdicts.collect::<Result<Vec<_>>>()?.contains(&true))
        };
        let verdicts = |keys: &[String]| keys.iter().map(has_signed).collect::<Result<Vec<_>>>();
        if !any.is_empty() && !verdicts(any)?.contains(&true) {
            return fail("None of the public keys listed in signed_by_any provided a valid signature");
        }
        if verdicts(all)?.contains(&false) { fail("A key of signed_by_all has not signed it") } else { Ok(()) }
    }

    /// `write` gives the source's content.
    pub fn verify_source(&self, probe: &Probe, write: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Some(signature) = &self.signature.0 else { return Ok(()) };
        if !is_detached(signature) {
            let mut bytes = Vec::new();
            write(&mut bytes)?;
            if !is_wholly_signed(&bytes) {
                return Err(Error::execution(
                    "The file's signature could not be verified: it has text outside its signature",
                ));
            }
        }
        self.verify(probe, signature, write).map(drop)
    }

    /// [`Sum::read`], if a checksum is asked for. A signature that could then count for nothing is refused.
    pub fn sum(&self, probe: &Probe, given: Option<&str>, subject: &Subject) -> Result<Option<Sum>> {
        let Some(signature) = &self.source_hash_sig.0 else {
            if self.signers.are_named() && self.signature.0.is_none() {
                return Err(Error::execution("signed_by_any and signed_by_all need `signature` or `source_hash_sig`"));
            }
            return given.map(|given| Sum::read(given, subject, probe.files(), &probe.saltenv())).transpose();
        };
        let place = given.filter(|given| given.starts_with('/') || given.contains("://"));
        let place = place
            .ok_or_else(|| Error::execution("source_hash_sig needs a source_hash that names a file, and is checked"))?;
        let list = read(probe, place, "Source hash file")?;
        let signed =
            self.verify(probe, signature, &|sink| sink.write_all(&list).context(|| format!("cannot copy {place}")))?;
        let sum = Sum::find(&String::from_utf8_lossy(if is_detached(signature) { &list } else { &signed }), subject);
        sum.map(Some).ok_or_else(|| Error::execution(format!("The signed part of {place} has no checksum")))
    }

    pub fn covers_sum(&self) -> bool {
        self.source_hash_sig.0.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_around_a_signed_message_is_noticed() {
        let signed = "-----BEGIN PGP SIGNED MESSAGE-----\n\na\n-----BEGIN PGP SIGNATURE-----\n\nb\n-----END PGP SIGNATURE-----\n";
        assert!(is_wholly_signed(signed.as_bytes()));
        assert!(
            ![format!("x\n{signed}"), format!("-----BEGIN PGP x\nx\n{signed}"), format!("{signed}x"), signed.repeat(2)]
                .iter()
                .any(|text| is_wholly_signed(text.as_bytes()))
        );
    }
}
