//! `x509.certificate_managed`

use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Keywords, Probe, State, states};
use crate::modules::file::functions::paths::Name;
use crate::modules::file::states::{GeneratedFile, Generation, Target, Verdict, are_among, differences, when};
use crate::modules::x509::system::certificate::Certificate;
use crate::modules::x509::system::containers::{Container, Packaging, Pkcs12};
use crate::modules::x509::system::issuing::Signer;
use crate::modules::x509::system::keys::{Encoding, Unreadable};
use crate::modules::x509::system::policy::Options;
use crate::modules::x509::system::time;

states! {
    /// Have a certificate. It is issued anew when it differs, or is about to expire.
    struct Managed as "x509.certificate_managed", Reads {
        /// The file.
        name: Name,
        /// Renew it when it has fewer days left: 90 unless given.
        days_remaining: Option<i64> = None,
        signer: Signer,
        packaging: Packaging,
        pkcs12: Pkcs12,
        file: GeneratedFile,
        /// `signing_private_key` and `signing_cert`; `private_key`, `public_key` or `csr`; a `_passphrase` for each key;
        /// `subject`, or `CN` and its kin; `days_valid`, `not_before`, `not_after`, `serial_number`, `digest`,
        /// `copypath`, `prepend_cn`; and extensions such as `subjectAltName`.
        options: Keywords,
    }
}

impl Managed {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "certificate")
            .holding_key(self.packaging.encoding() == Ok(Encoding::Pkcs12))
    }

    fn compare(&self, probe: &Probe, found: &Container, options: Options) -> Result<Map> {
        let options = options.under(&self.signer.policy(probe)?)?;
        let (Certificate { signed, body, .. }, (wanted, authority, _)) = (&found.certificate, options.draft()?);
        let is_pkcs12 = found.encoding == Encoding::Pkcs12 && self.packaging.encoding()? == Encoding::Pkcs12;
        let (chain, name) = (self.packaging.chain()?, &self.pkcs12.pkcs12_friendlyname.0);
        let low_bytes = |name: &String| name.encode_utf16().map(|unit| char::from(unit as u8)).collect();
        let is_from_another = authority.map_or(Ok(false), |it| signed.is_signed_by(&it.body.key).map(|is| !is))?;
        let fixed = |name, old, new| options.get(name).filter(|_| old != new).cloned();
        Ok(differences([
            ("encoding", when(found.encoding != self.packaging.encoding()?, &self.packaging.encoding)),
            (
                "pkcs12_friendlyname",
                when(is_pkcs12 && found.friendly_name != name.as_ref().map(low_bytes), name.clone()),
            ),
            (
                "pkcs12_passphrase",
                when(is_pkcs12 && found.was_encrypted != self.pkcs12.pkcs12_passphrase.0.is_some(), true),
            ),
            ("expiration", when(body.not_after < time::in_days(self.days_remaining.unwrap_or(90)), true)),
            (
                "additional_certs",
                when(!found.chain.iter().map(|it| &it.signed).eq(chain.iter().map(|it| &it.signed)), true),
            ),
            ("digest", when(signed.has_other_digest(&options.digest())?, options.digest())),
            ("serial_number", options.get("serial_number").filter(|_| body.serial != wanted.serial).cloned()),
            ("not_before", fixed("not_before", body.not_before, wanted.not_before)),
            ("not_after", fixed("not_after", body.not_after, wanted.not_after)),
            ("private_key", when(body.key != wanted.key, true)),
            ("signing_private_key", when(is_from_another, true)),
            ("subject_name", when(body.subject != wanted.subject, wanted.subject.text())),
            ("issuer_name", when(body.issuer != wanted.issuer, wanted.issuer.text())),
            ("extensions", body.extensions.changes_to(&wanted.extensions).map(Into::into)),
        ]))
    }
}

impl State for Managed {
    type Plan = Generation<Option<Certificate>>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let options = self.packaging.encoding().and_then(|_| Options::new(&self.options.to_map()))?;
        self.target().check(probe, |bytes| {
            Ok(match Container::read(bytes, self.pkcs12.pkcs12_passphrase.0.as_deref())? {
                Ok(found) => Verdict::Changes(self.compare(probe, &found, options)?, Some(found.certificate)),
                Err(Unreadable::NoKey) => Verdict::Replace,
                Err(_) => Verdict::Changes(map! { "pkcs12_passphrase" => true }, None),
            })
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let options = Options::new(&self.options.to_map())?;
        self.target().apply(cx, plan, changes, |changes, old| {
            let of_the_file = ["encoding", "pkcs12_friendlyname", "pkcs12_passphrase", "additional_certs"];
            let certificate = old.flatten().filter(|_| are_among(changes, &of_the_file));
            let certificate = certificate.map_or_else(|| self.signer.issue(cx, &options), Ok)?;
            self.packaging.pack(certificate, &self.pkcs12, &|| self.signer.own_key(&Probe::new(cx), &options))
        })
    }
}
