//! Key pairs, and the signature of the master's public key. Neither ever replaces a file.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{display, show};
use crate::base::config::{Setting, Settings};
use crate::base::{Error, Result, map};
use crate::cli::flags;
use crate::cli::screen::Screen;
use crate::host::Observer;
use crate::pki::{self, KeyPair, MasterKeys, Owner, PrivateKey, Signing};

pub fn key_size(setting: &Setting) -> Result<Option<usize>> {
    setting
        .parsed("a number from 2048 to 8192", |text| text.parse().ok().filter(|bits| PrivateKey::SIZES.contains(bits)))
}

pub fn key_pair(name: &str, settings: &Settings, screen: &mut Screen) -> Result<u8> {
    let file_name = name.rsplit('/').next().filter(|last| !last.is_empty());
    let file_name = file_name.ok_or_else(|| Error::usage("--gen-keys needs a name, such as web1"))?;
    let dir = settings.path("gen_keys_dir")?.unwrap_or_else(|| ".".into()).join(&name[..name.len() - file_name.len()]);
    let hash = show::hash_type(settings)?;
    let pair = KeyPair::at(&dir, file_name);
    if pair.private.exists() {
        log::warn!("{} exists, and is kept", pair.private.display());
    }
    let key = complete(&pair, owner(&dir, settings)?, settings)?;
    display(screen, map! { "return" => hash.fingerprint(&key.public().to_pem()) });
    Ok(0)
}

/// A private key goes to the folder's owner only if that is the master.
fn owner(dir: &Path, settings: &Settings) -> Result<Owner> {
    let host = Observer;
    let named = settings.text("user")?;
    match named.as_deref().and_then(|name| host.user(name)) {
        None if settings.was_typed("user") => {
            Err(Error::usage(format!("there is no user {:?}", named.unwrap_or_default())))
        }
        Some(user) if host.own_ids().0 == 0 || (settings.was_typed("user") && user.uid != host.own_ids().0) => {
            Ok(Owner::User(user.uid, user.gid))
        }
        _ if dir.canonicalize().is_ok_and(|dir| settings.pki_dir().canonicalize().is_ok_and(|pki| pki == dir)) => {
            Ok(Owner::OfFolder)
        }
        _ => Ok(Owner::Caller),
    }
}

fn complete(pair: &KeyPair, owner: Owner, settings: &Settings) -> Result<PrivateKey> {
    if let Some(public) = pki::read_public_key(&pair.public)?
        && pki::read_private_key(&pair.private)?.is_none_or(|private| private.public() != public)
    {
        return Err(Error::config(format!("{} exists without its private key", pair.public.display()))
            .hint(format!("restore {}, or remove the public key", pair.private.display())));
    }
    pair.load_or_generate(flags::read(settings, "keysize", key_size)?.unwrap_or(*PrivateKey::SIZES.start()), owner)
}

pub fn signature(master: &MasterKeys, settings: &Settings, screen: &mut Screen) -> Result<u8> {
    let store = &master.store;
    let public = match settings.path("pub")? {
        Some(path) => pki::read_public_key(&path)?.ok_or_else(|| missing("Public-key", &path))?,
        None => store.master_public()?,
    };
    let algorithm =
        settings.text("publish_signing_algorithm")?.map_or(Ok(Signing::default()), |name| Signing::from_name(&name))?;
    let name = match settings.text("master_pubkey_signature")? {
        Some(name) => name,
        None if store.has_3008_layout() => format!("{}_pubkey_signature", master.id),
        None => "master_pubkey_signature".into(),
    };
    let path = settings.path("signature_path")?.unwrap_or_else(|| store.dir().into()).join(name);

    let signed = signing_key(store.dir(), settings)?.sign(algorithm, public.to_pem().trim_end().as_bytes())?;
    let signature = STANDARD.encode(signed);
    let old = Observer.read(&path)?;
    match &old {
        None => pki::write_key(&path, &format!("{signature}\n"), 0o644)?,
        Some(old) if old.trim_ascii() == signature.as_bytes() => {}
        Some(_) => {
            return Err(
                Error::config(format!("{} holds another signature", path.display())).hint("remove it to sign anew")
            );
        }
    }
    display(screen, map! { "return" => old.is_none() });
    Ok(0)
}

fn signing_key(pki_dir: &Path, settings: &Settings) -> Result<PrivateKey> {
    if let Some(path) = settings.path("priv")? {
        return pki::read_private_key(&path)?.ok_or_else(|| missing("Private-key", &path));
    }
    let pair = KeyPair::at(pki_dir, &settings.text("master_sign_key_name")?.unwrap_or_else(|| "master_sign".into()));
    if let Some(key) = pki::read_private_key(&pair.private)? {
        return Ok(key);
    }
    if !settings.is_on("auto_create")? {
        return Err(missing("Private-key", &pair.private).hint("make it with --auto-create, or name one with --priv"));
    }
    if let Some(passphrase) = settings.get("signing_key_pass").filter(|passphrase| !passphrase.is_null()) {
        return Err(passphrase.fault("is not supported: natron makes no keys with a passphrase"));
    }
    complete(&pair, Owner::OfFolder, settings)
}

fn missing(kind: &str, path: &Path) -> Error {
    Error::config(format!("{kind} {} does not exist", path.display()))
}
