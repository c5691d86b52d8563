//! `x509.csr_managed`, `crl_managed` and `pem_managed`.

use crate::base::{Map, Result, Value};
use crate::engine::{Check, Ctx, Keywords, Probe, State, states};
use crate::modules::common::Given;
use crate::modules::file::functions::paths::Name;
use crate::modules::file::states::{
    GeneratedFile, Generation, ManagedPlan, Target, Verdict, are_among, differences, when,
};
use crate::modules::x509::system::crl::{self, Crl, Specification};
use crate::modules::x509::system::keys::{Encoding, PrivateKey};
use crate::modules::x509::system::policy::Options;
use crate::modules::x509::system::request::{self, Request};
use crate::modules::x509::system::signed::Signed;
use crate::modules::x509::system::{pem, time};

states! {
    /// Have a certificate signing request.
    struct CsrManaged as "x509.csr_managed", Reads {
        /// The file.
        name: Name,
        /// The key, or its file.
        private_key: Value,
        /// Its passphrase.
        private_key_passphrase: Given<String> = None,
        /// `pem` or `der`.
        encoding: String = "pem",
        file: GeneratedFile,
        /// The `digest`, subject and extensions, as for a certificate.
        options: Keywords,
    }

    /// Have a certificate revocation list.
    struct CrlManaged as "x509.crl_managed", Reads {
        /// The file.
        name: Name,
        specification: Specification,
        /// Renew it when it has fewer days left: 30 unless given. 0 never does.
        days_remaining: Option<i64> = None,
        file: GeneratedFile,
    }

    /// Have a file hold a PEM block, such as one from the mine.
    struct PemManaged as "x509.pem_managed", Reads {
        /// The file.
        name: Name,
        /// The block. Its line breaks are mended.
        text: Value,
        file: GeneratedFile,
    }
}

impl CsrManaged {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "certificate signing request")
    }

    fn settings(&self) -> Result<(Encoding, Options)> {
        Ok((Encoding::named(&self.encoding, Encoding::OF_REQUESTS)?, Options::new(&self.options.to_map())?))
    }

    fn key(&self) -> Result<PrivateKey> {
        PrivateKey::load(&self.private_key, self.private_key_passphrase.0.as_deref())
    }
}

impl State for CsrManaged {
    type Plan = Generation<Signed>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (encoding, options) = self.settings()?;
        self.target().check(probe, |bytes| {
            let Some(old) = Request::read(bytes) else { return Ok(Verdict::Replace) };
            let key = self.key()?;
            let (subject, extensions) = Request::wanted(&options, &key)?;
            let changes = differences([
                ("invalid_version", when(!old.has_valid_version, true)),
                ("digest", when(old.signed.has_other_digest(&options.digest())?, options.digest())),
                ("encoding", when(Encoding::of(bytes) != encoding, &self.encoding)),
                ("private_key", when(old.key != key.public, true)),
                ("subject_name", when(old.subject != subject, subject.text())),
                ("extensions", old.extensions.changes_to(&extensions).map(Into::into)),
            ]);
            Ok(Verdict::Changes(changes, old.signed))
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (encoding, options) = self.settings()?;
        self.target().apply(cx, plan, changes, |changes, old| {
            let kept = old.filter(|_| are_among(changes, &["encoding"]));
            Ok(encoding.wrap(request::LABEL, &kept.map_or_else(|| Request::make(&options, &self.key()?), Ok)?.der))
        })
    }
}

impl CrlManaged {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "certificate revocation list")
    }
}

fn number_of(list: Option<&Crl>) -> i128 {
    list.and_then(|list| list.body.extensions.value("cRLNumber")?.number()).unwrap_or(0)
}

impl State for CrlManaged {
    type Plan = Generation<Crl>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let Specification { encoding, digest, .. } = &self.specification;
        let (wanted_encoding, days) =
            (Encoding::named(encoding, Encoding::OF_REQUESTS)?, self.days_remaining.unwrap_or(30));
        self.target().check(probe, |bytes| {
            let Some(old) = Crl::read(bytes) else { return Ok(Verdict::Replace) };
            let (wanted, key) = self.specification.build(number_of(Some(&old)))?;
            let changes = differences([
                ("digest", when(old.signed.has_other_digest(digest)?, digest)),
                ("encoding", when(Encoding::of(bytes) != wanted_encoding, encoding)),
                ("expiration", when(days != 0 && old.body.next_update < Some(time::in_days(days)), true)),
                ("issuer_name", when(old.body.issuer != wanted.issuer, wanted.issuer.text())),
                ("public_key", when(!old.signed.is_signed_by(&key.public)?, true)),
                ("revocations", old.body.revocation_changes(&wanted).map(Into::into)),
                ("extensions", old.body.extensions.changes_to(&wanted.extensions).map(Into::into)),
            ]);
            Ok(Verdict::Changes(changes, old))
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let encoding = Encoding::named(&self.specification.encoding, Encoding::OF_REQUESTS)?;
        self.target().apply(cx, plan, changes, |changes, old| {
            if let Some(old) = old.as_ref().filter(|_| are_among(changes, &["encoding"])) {
                return Ok(encoding.wrap(crl::LABEL, &old.signed.der));
            }
            let (body, key) = self.specification.build(number_of(old.as_ref()).saturating_add(1))?;
            Ok(encoding
                .wrap(crl::LABEL, &body.sign(&key, &self.specification.digest, old.as_ref().map(|old| &old.body))?.der))
        })
    }
}

impl State for PemManaged {
    type Plan = ManagedPlan;

    fn check(&self, probe: &Probe) -> Result<Check<ManagedPlan>> {
        let text = pem::entry(&self.text, None)?;
        let noun = if text.contains("PRIVATE KEY") { "private key" } else { "file" };
        Target::new(&self.file, &self.name, noun).check_content(probe, text)
    }

    fn apply(&self, plan: ManagedPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        plan.apply(&self.name, cx, changes)
    }
}
