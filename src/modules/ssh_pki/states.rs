//! `ssh_pki.*` states.

use super::system::certificate::{Certificate, load_public_key};
use super::system::issuing::{Options, Signer, seconds};
use super::system::keys::{self, PrivateKey, PublicKey};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Probe, State, Unsupported, states};
use crate::modules::common::{Given, not_yet_known};
use crate::modules::file::functions::paths::Name;
use crate::modules::file::states::{GeneratedFile, Generation, Target, Verdict, are_among, differences, when};
use crate::modules::x509::system::keys::Unreadable;
use crate::modules::x509::system::time;

states! {
    /// Have a private key. One of another kind or size is replaced.
    struct PrivateKeyManaged as "ssh_pki.private_key_managed", Reads {
        /// The file.
        name: Name,
        /// `rsa`, `ec` or `ed25519`.
        algo: String = "rsa",
        /// Its bits: for `rsa` 3072 unless given, and for `ec` 256.
        keysize: Option<u32> = None,
        /// Encrypts it.
        passphrase: Given<String> = None,
        /// Make a new one on every run, as under a `prereq`.
        new: bool = false,
        /// Replace a file that cannot be read as a key.
        overwrite: bool = false,
        file: GeneratedFile,
    }

    /// Have a file hold the public key of a private key or a certificate.
    struct PublicKeyManaged as "ssh_pki.public_key_managed", Reads {
        /// The file.
        name: Name,
        /// That key or certificate, or its file.
        public_key_source: Value,
        /// Its passphrase.
        passphrase: Given<String> = None,
        file: GeneratedFile,
    }

    /// Have a certificate. It is issued anew when it differs, or is about to expire.
    struct CertificateManaged as "ssh_pki.certificate_managed", Reads {
        /// The file.
        name: Name,
        /// Renew it when it has less time left: a week for a host and an hour for a user, unless given.
        ttl_remaining: Value = None,
        signer: Signer,
        _backend: Unsupported = None,
        _backend_args: Unsupported = None,
        file: GeneratedFile,
        /// `cert_type`; `signing_private_key`; `private_key` or `public_key`; a `_passphrase` for each key; `valid_principals`
        /// or `all_principals`; `ttl`, `not_before`, `not_after`, `serial_number`, `key_id`, `critical_options`,
        /// `extensions` and `copypath`.
        options: Keywords,
    }
}

impl PrivateKeyManaged {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "private key")
    }
}

impl State for PrivateKeyManaged {
    type Plan = Generation<Option<PrivateKey>>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (size, passphrase) = (keys::size_for(&self.algo, self.keysize)?, self.passphrase.0.as_deref());
        self.target().check(probe, |bytes| {
            if self.new {
                return Ok(Verdict::Replace);
            }
            let key = match PrivateKey::read(bytes, passphrase)? {
                Ok(key) => key,
                Err(Unreadable::NeedsPassphrase) if !self.overwrite => {
                    let why =
                        "The current key is encrypted with a passphrase. Pass overwrite: true to force regeneration";
                    return Err(Error::execution(why));
                }
                Err(why) if !self.overwrite => return Err(why.keeps_file()),
                Err(Unreadable::NoKey) => return Ok(Verdict::Replace),
                Err(_) => return Ok(Verdict::Changes(map! { "passphrase" => true, "replaced" => &self.name.0 }, None)),
            };
            let is_same_kind = key.public.kind() == Some(&self.algo);
            let changes = differences([
                ("passphrase", when(passphrase.is_some() != key.passphrase.is_some(), true)),
                ("algo", when(!is_same_kind, &self.algo)),
                ("keysize", when(is_same_kind && key.public.size() != size, size)),
            ]);
            Ok(Verdict::Changes(changes, Some(key)))
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (passphrase, mut is_kept) = (self.passphrase.0.as_deref(), false);
        let comment = self.target().apply(cx, plan, changes, |changes, old| {
            let kept = old.flatten().filter(|_| are_among(changes, &["passphrase"]));
            is_kept = kept.is_some();
            kept.map_or_else(
                || Ok(keys::generate(&self.algo, self.keysize, passphrase)?.0),
                |key| key.encode(passphrase),
            )
        })?;
        Ok(if is_kept { "The private key has been encrypted".into() } else { comment })
    }
}

impl PublicKeyManaged {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "public key")
    }

    fn key(&self) -> Result<PublicKey> {
        load_public_key(&self.public_key_source, self.passphrase.0.as_deref())
    }
}

impl State for PublicKeyManaged {
    type Plan = Generation<()>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let key = match self.key() {
            Err(error) if probe.host().exists(&*self.name) => return Ok(not_yet_known(&error)),
            key => key.ok(),
        };
        self.target().check(probe, |bytes| {
            // A name that is mixed up with the private key's must not cost that key.
            let old = PublicKey::read(bytes)
                .ok_or_else(|| crate::base::Error::execution("Could not load OpenSSH public key."))?;
            Ok(Verdict::Changes(differences([("updated", when(Some(old) != key, &self.name.0))]), ()))
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.target().apply(cx, plan, changes, |_, _| Ok((self.key()?.text() + "\n").into()))
    }
}

fn option_changes(old: &Map, new: &Map) -> Option<Value> {
    let names =
        |all: &Map, test: &dyn Fn(&Value) -> bool| all.keys().filter(|name| test(name)).cloned().collect::<Value>();
    let changes = map! {
        "added" => names(new, &|name| !old.contains_key(name)),
        "changed" => names(new, &|name| old.get(name).is_some_and(|value| Some(value) != new.get(name))),
        "removed" => names(old, &|name| !new.contains_key(name)),
    };
    when(changes.values().any(Value::is_truthy), changes)
}

fn principal_changes(old: &[String], new: &[String]) -> Option<Value> {
    let only_in = |these: &[String], those: &[String]| match (these, those) {
        ([], [_, ..]) => Value::from("*ALL*"),
        _ => these.iter().filter(|name| !those.contains(name)).collect(),
    };
    let removed = if new.is_empty() { Value::List(Vec::new()) } else { only_in(old, new) };
    let changes = map! { "added" => only_in(new, old), "removed" => removed };
    when(changes.values().any(Value::is_truthy), changes)
}

impl CertificateManaged {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "certificate")
    }

    fn compare(&self, probe: &Probe, found: &Certificate, options: Options) -> Result<Map> {
        let policy = self.signer.policy(probe)?;
        let options = options.under(&policy)?;
        let (old, new) = (&found.body, options.draft()?);
        let signer = policy
            .get("signing_public_key")
            .map_or_else(|| Ok(options.signing_key()?.public), |it| load_public_key(it, None))?;
        let usual = if old.is_for_host { 7 * time::DAY } else { 3600 };
        let remaining = if self.ttl_remaining.is_null() { usual } else { seconds(&self.ttl_remaining)? };
        Ok(differences([
            ("expiration", when(old.not_after < time::now().saturating_add(remaining), true)),
            ("serial_number", options.get("serial_number").filter(|_| old.serial != new.serial).cloned()),
            ("private_key", when(old.key != new.key, true)),
            ("signing_private_key", when(!found.is_signed_by(&signer)?, true)),
            (
                "key_id",
                when(
                    new.key_id.is_some() && old.key_id != new.key_id,
                    map! { "old" => old.key_id.clone(), "new" => new.key_id.clone() },
                ),
            ),
            ("cert_type", when(old.is_for_host != new.is_for_host, new.kind())),
            ("extensions", option_changes(&old.extensions, &new.extensions)),
            ("critical_options", option_changes(&old.critical_options, &new.critical_options)),
            ("principals", principal_changes(&old.principals, &new.principals)),
        ]))
    }
}

impl State for CertificateManaged {
    type Plan = Generation<()>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let options = Options::new(self.options.to_map())?;
        self.target().check(probe, |bytes| {
            Certificate::read(bytes)
                .map_or(Ok(Verdict::Replace), |found| Ok(Verdict::Changes(self.compare(probe, &found, options)?, ())))
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let issue = || self.signer.issue(cx, Options::new(self.options.to_map())?);
        self.target().apply(cx, plan, changes, |_, _| Ok((issue()?.line + "\n").into()))
    }
}
