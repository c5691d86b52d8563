//! Checks signatures.

use std::io::Write;

use super::{Keyring, Said};
use crate::base::{Context, Error, Map, Result, Value, map};
use crate::engine::{OneOrMany, args};
use crate::host::files::ScratchFolder;

const TRUST_MODELS: [&str; 7] = ["pgp", "classic", "tofu", "tofu+pgp", "direct", "always", "auto"];

args! {
    pub struct Signers {
        /// Fingerprints, of which one must have signed.
        pub signed_by_any: OneOrMany<String> = None,
        /// Fingerprints, of which each must have signed.
        pub signed_by_all: OneOrMany<String> = None,
    }
}

#[derive(Default)]
struct Signature {
    key_id: String,
    user: Option<String>,
    /// That of the primary key.
    fingerprint: Option<String>,
    trust: Option<String>,
    /// Made by a known key that has neither expired nor been revoked, over just this content.
    is_good: bool,
}

fn signatures(said: &Said) -> Vec<Signature> {
    let mut all = Vec::<Signature>::new();
    for words in said.statuses() {
        match (&words[..], all.last_mut()) {
            ([kind @ ("GOODSIG" | "BADSIG" | "EXPSIG" | "EXPKEYSIG" | "REVKEYSIG" | "ERRSIG"), id, user @ ..], _) => {
                all.push(Signature {
                    key_id: (*id).into(),
                    user: (*kind != "ERRSIG").then(|| user.join(" ")),
                    is_good: *kind == "GOODSIG",
                    ..Signature::default()
                })
            }
            (["VALIDSIG", .., primary], Some(last)) => last.fingerprint = Some((*primary).into()),
            ([kind, ..], Some(last)) if kind.starts_with("TRUST_") => {
                last.trust = kind["TRUST_".len()..]
                    .split_at_checked(1)
                    .map(|(first, rest)| first.to_owned() + &rest.to_lowercase());
            }
            _ => {}
        }
    }
    all
}

pub struct Verdict {
    /// As `gpg.verify` returns it.
    pub report: Map,
    /// What an inline signature covers.
    pub signed_text: Vec<u8>,
}

impl Verdict {
    pub fn require(self) -> Result<Vec<u8>> {
        match self.report["res"].is_truthy() {
            true => Ok(self.signed_text),
            false => {
                Err(Error::execution(format!("The file's signature could not be verified: {}", self.report["message"])))
            }
        }
    }
}

impl Signers {
    pub fn are_named(&self) -> bool {
        !self.signed_by_any.0.is_empty() || !self.signed_by_all.0.is_empty()
    }

    /// `write` gives the content. Without a `detached` signature, it holds its own.
    pub fn verify(
        &self,
        keyring: &Keyring,
        write: &dyn Fn(&mut dyn Write) -> Result<()>,
        detached: Option<&[u8]>,
        trust_model: Option<&str>,
    ) -> Result<Verdict> {
        if let Some(model) = trust_model.filter(|model| !TRUST_MODELS.contains(model)) {
            return Err(Error::invocation(format!(
                "Invalid trustmodel defined: {model}. Use one of: {}",
                TRUST_MODELS.join(", ")
            )));
        }
        let folder = ScratchFolder::new(true)?;
        let path = folder.path().join("content");
        write(&mut std::fs::File::create(&path).context(|| format!("cannot make {}", path.display()))?)?;
        // With `--batch`, a bad signature hides those after it.
        let said = keyring.as_ourselves().consult(|gpg| {
            let gpg = gpg
                .flag("--no-batch", self.are_named())
                .option("--trust-model", trust_model)
                .args(["--no-auto-key-retrieve"]);
            match detached {
                Some(signature) => gpg.args(["--verify", "-"]).args([&path]).stdin(signature),
                None => gpg.args(["--output", "-", "--verify"]).args([&path]),
            }
        })?;
        Ok(Verdict { report: self.judge(&signatures(&said)), signed_text: said.0.bytes })
    }

    fn judge(&self, all: &[Signature]) -> Map {
        let verdict = |is_good: bool, message: &str| map! { "res" => is_good, "message" => message };
        if !self.are_named() {
            let is_forged = |it: &Signature| !it.is_good && it.user.is_some() && it.fingerprint.is_none();
            let Some(good) = all.iter().rfind(|it| it.is_good).filter(|_| !all.iter().any(is_forged)) else {
                return verdict(false, "The signature could not be verified.");
            };
            let mut report = verdict(true, "The signature is verified.");
            report.extend(
                map! { "username" => good.user.clone(), "key_id" => &good.key_id, "trust_level" => good.trust.clone() },
            );
            return report;
        }
        let has_signed = |signer: &&String| {
            let wanted = signer.replace(' ', "").to_uppercase();
            all.iter().any(|it| it.is_good && it.fingerprint.as_ref() == Some(&wanted))
        };
        let report = match self.signed_by_all.0.iter().find(|signer| !has_signed(signer)) {
            _ if !self.signed_by_any.0.is_empty() && !self.signed_by_any.0.iter().any(|it| has_signed(&it)) => {
                verdict(false, "None of the public keys listed in signed_by_any provided a valid signature")
            }
            Some(signer) => verdict(
                false,
                &format!("Public key {signer} has not provided a valid signature, but was listed in signed_by_all"),
            ),
            None => verdict(true, "All required keys have provided a signature"),
        };
        let describe = |it: &Signature| {
            map! {
                "username" => it.user.clone(), "key_id" => &it.key_id, "fingerprint" => it.fingerprint.clone(),
                "trust_level" => it.trust.clone(), "status" => if it.is_good { "signature valid" } else { "signature bad" },
            }
        };
        report.with("signatures", all.iter().map(describe).collect::<Value>())
    }
}
