//! `x509.private_key_managed`

use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, Probe, State, states};
use crate::modules::common::Given;
use crate::modules::file::functions::paths::Name;
use crate::modules::file::states::{GeneratedFile, Generation, Target, Verdict, are_among, differences, when};
use crate::modules::x509::system::keys::{Encoding, PrivateKey, Unreadable, checked_size};

states! {
    /// Have a private key. One of another kind or size is replaced.
    struct Managed as "x509.private_key_managed", Reads {
        /// The file.
        name: Name,
        /// `rsa`, `ec`, `ed25519` or `ed448`.
        algo: String = "rsa",
        /// Its bits: for `rsa` 2048, 3072 or 4096, and for `ec` 256, 384 or 521.
        keysize: Option<u32> = None,
        /// Encrypts it.
        passphrase: Given<String> = None,
        /// `pem`, `der` or `pkcs12`.
        encoding: String = "pem",
        /// Make a new one on every run, as under a `prereq`.
        new: bool = false,
        /// Replace a file that cannot be read as a key.
        overwrite: bool = false,
        /// Encrypt PKCS#12 with the weak ciphers that old readers need.
        pkcs12_encryption_compat: bool = false,
        /// The older name of `keysize`.
        bits: Option<u32> = None,
        _cipher: Ignored = None,
        _verbose: Ignored = None,
        _text: Ignored = None,
        file: GeneratedFile,
    }
}

impl Managed {
    fn target(&self) -> Target<'_> {
        Target::new(&self.file, &self.name, "private key")
    }
}

impl State for Managed {
    type Plan = Generation<Option<PrivateKey>>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (encoding, passphrase) =
            (Encoding::named(&self.encoding, Encoding::OF_KEYS)?, self.passphrase.0.as_deref());
        let size = checked_size(&self.algo, self.bits.or(self.keysize), 2048)?;
        self.target().check(probe, |bytes| {
            if self.new {
                return Ok(Verdict::Replace);
            }
            let key = match PrivateKey::read(bytes, passphrase)? {
                Ok(key) => key,
                Err(why) if !self.overwrite => return Err(why.keeps_file()),
                Err(Unreadable::NoKey) => return Ok(Verdict::Replace),
                Err(_) => return Ok(Verdict::Changes(map! { "passphrase" => true, "created" => &self.name.0 }, None)),
            };
            let is_same_kind = key.public.kind() == Some(&self.algo);
            let changes = differences([
                ("passphrase", when(passphrase.is_some() != key.was_encrypted, true)),
                ("algo", when(!is_same_kind, &self.algo)),
                ("keysize", when(is_same_kind && key.public.size() != size, size)),
                ("encoding", when(key.encoding != encoding, &self.encoding)),
            ]);
            Ok(Verdict::Changes(changes, Some(key)))
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.target().apply(cx, plan, changes, |changes, old| {
            let kept = old.flatten().filter(|_| are_among(changes, &["passphrase", "encoding"]));
            let key =
                kept.map_or_else(|| PrivateKey::generate(&self.algo, self.bits.or(self.keysize)), Ok::<_, Error>)?;
            let encoding = Encoding::named(&self.encoding, Encoding::OF_KEYS)?;
            key.encode(encoding, self.passphrase.0.as_deref(), self.pkcs12_encryption_compat)
        })
    }
}
