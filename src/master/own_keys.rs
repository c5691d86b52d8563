//! The master's key pair, and the signature by which minions trust several masters.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::base::config::Settings;
use crate::base::{Error, Result};
use crate::pki::{self, FastKey, KeyPair, MasterKeys, Owner, PrivateKey, Signing, State};

pub struct OwnKeys {
    pub minions: MasterKeys,
    pub private: FastKey,
    /// With SHA-1 and with SHA-224, as each minion asks.
    signatures: Option<[String; 2]>,
}

impl OwnKeys {
    pub fn load(settings: &Settings) -> Result<Self> {
        let minions = MasterKeys::open(settings)?;
        let private = load_pair(settings, "master")?;
        for state in State::ALL {
            pki::make_folder(&settings.pki_dir().join(state.folder()), 0o755, Owner::OfFolder)?;
        }
        let signatures = if settings.flag("master_sign_pubkey")? != Some(true) {
            None
        } else if settings.is_on("master_use_pubkey_signature")? {
            let stored = stored_signature(settings, &minions)?;
            Some([stored.clone(), stored])
        } else {
            let name = settings.text("master_sign_key_name")?.unwrap_or_else(|| "master_sign".into());
            pki::check_id(&name).map_err(|error| error.at("master_sign_key_name"))?;
            let (signer, pem) = (load_pair(settings, &name)?, private.public().to_pem());
            let sign =
                |signing| signer.sign(signing, pem.trim_end().as_bytes()).map(|signed| STANDARD.encode(signed) + "\n");
            Some([sign(Signing::Pkcs1v15Sha1)?, sign(Signing::Pkcs1v15Sha224)?])
        };
        Ok(Self { minions, private: FastKey::new(private)?, signatures })
    }

    pub fn signature(&self, signing: Signing) -> Option<&str> {
        Some(&self.signatures.as_ref()?[usize::from(signing == Signing::Pkcs1v15Sha224)])
    }
}

/// A new pair would lock out every minion, so one is made only where there is no trace of another.
fn load_pair(settings: &Settings, name: &str) -> Result<PrivateKey> {
    let pair = KeyPair::at(settings.pki_dir(), name);
    let key = pki::read_private_key(&pair.private).map_err(|error| match error.hint {
        Some(_) => error,
        None => error.hint("the master's `user` must own pki_dir and all in it"),
    })?;
    if key.is_none() && [&pair.private, &pair.public].iter().any(|file| file.symlink_metadata().is_ok()) {
        return Err(Error::config(format!("{} is missing, or a link that leads nowhere", pair.private.display()))
            .hint(format!("restore it; to start anew, remove {name}.pem and {name}.pub, and each minion's copy")));
    }
    refuse_if_exposed(&pair.private, settings)?;
    let bits = settings.number("keysize")?.unwrap_or(*PrivateKey::SIZES.start());
    pair.load_or_generate(bits, Owner::OfFolder)
}

fn refuse_if_exposed(file: &Path, settings: &Settings) -> Result<()> {
    let others = if settings.is_on("permissive_pki_access")? { 0o007 } else { 0o077 };
    match file.metadata() {
        Ok(info) if info.mode() & others != 0 => {
            Err(Error::config(format!("other users can read or change the private key {}", file.display()))
                .hint(format!("its mode is {:04o}; run: chmod 0400 {}", info.mode() & 0o777, file.display())))
        }
        _ => Ok(()),
    }
}

fn stored_signature(settings: &Settings, minions: &MasterKeys) -> Result<String> {
    let names = match settings.text("master_pubkey_signature")? {
        Some(name) => vec![name],
        None => vec![format!("{}_pubkey_signature", minions.id), "master_pubkey_signature".into()],
    };
    let files: Vec<_> = names.iter().map(|name| settings.pki_dir().join(name)).collect();
    let file = files.iter().find(|file| file.exists()).unwrap_or(&files[files.len() - 1]);
    let cure = "`natron key --gen-signature` writes it";
    let text = crate::base::text::read_file(file).map_err(|error| error.hint(cure))?;
    match STANDARD.decode(text.trim()) {
        Ok(signature) if !signature.is_empty() => Ok(format!("{}\n", text.trim())),
        _ => Err(Error::config(format!("{} holds no signature", file.display())).hint(cure)),
    }
}
