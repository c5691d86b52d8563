//! `ssh.*`: authorized keys, known hosts, and the keys of the host and its users.

pub mod auth;
pub mod known_hosts;

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::known_hosts::decode;
use crate::base::{Error, Map, Result, Value, text};
use crate::engine::{Ctx, OneOrMany, functions};
use crate::host::Observer;
use crate::modules::file::functions::checksum::Hasher;

functions! {
    pub struct Fingerprints {
        /// The hash for fingerprints, which are in hex with colons; sha256 unless given.
        fingerprint_hash_type: Option<String> = None,
    }

    /// Return the host's keys, by kind.
    struct HostKeys as "ssh.host_keys", Reads => host_keys {
        /// Their folder; /etc/ssh unless given.
        keydir: Option<PathBuf> = None,
        /// Include the private keys.
        private: bool = true,
        /// Include certificates.
        certs: bool = true,
    }

    /// Return users' own keys, by user and file name.
    struct UserKeys as "ssh.user_keys", Reads => user_keys {
        /// The users; all unless given.
        user: OneOrMany<String> = None,
        /// The public key's file in place of the usual ones, or False for none.
        pubfile: Value = None,
        /// The same for the private key.
        prvfile: Value = None,
    }
}

impl Fingerprints {
    fn of(&self, key: &str) -> Result<String> {
        let kind =
            self.fingerprint_hash_type.as_deref().filter(|kind| !kind.is_empty()).unwrap_or("sha256").to_lowercase();
        let refusal = |_| Error::execution(format!("The fingerprint_hash_type {kind} is not supported."));
        let mut hasher = Hasher::new(&kind).map_err(refusal)?;
        let _ = hasher.write_all(&decode(key).unwrap_or_default());
        let digits = hasher.finish();
        Ok(digits.as_bytes().chunks(2).map(String::from_utf8_lossy).collect::<Vec<_>>().join(":"))
    }
}

fn users_or_all(host: &Observer, named: Vec<String>) -> Vec<String> {
    if !named.is_empty() {
        return named;
    }
    let mut all: Vec<_> = host.all_users().into_iter().map(|user| user.name).collect();
    all.sort();
    all
}

fn key_text(host: &Observer, path: &Path) -> Option<String> {
    let bytes = host.read_guarded(path).inspect_err(|error| log::warn!("{error}")).ok()??;
    Some(text::lossy(bytes).trim().into())
}

fn host_keys(args: HostKeys, cx: &Ctx) -> Result<Map> {
    let mut keys = Map::new();
    for (path, _) in cx.host().children(&args.keydir.unwrap_or_else(|| "/etc/ssh".into()))? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((kind, ending)) = name.strip_prefix("ssh_host_").and_then(|it| it.rsplit_once("_key")) else {
            continue;
        };
        if matches!((ending, args.private, args.certs), (".pub", ..) | ("", true, _) | ("-cert.pub", _, true)) {
            keys.insert(format!("{kind}{ending}").into(), key_text(cx.host(), &path).unwrap_or_default().into());
        }
    }
    Ok(keys)
}

fn user_keys(args: UserKeys, cx: &Ctx) -> Result<Map> {
    let files = |given: &Value, ending| match given {
        Value::Bool(false) => Vec::new(),
        Value::Str(name) if !name.is_empty() => vec![name.clone()],
        _ => ["rsa", "dsa", "ecdsa", "ed25519"].map(|kind| format!("id_{kind}{ending}")).into(),
    };
    let (host, files, mut all) =
        (cx.host(), [files(&args.pubfile, ".pub"), files(&args.prvfile, "")].concat(), Map::new());
    for user in users_or_all(host, args.user.0).iter().filter_map(|name| host.user(name)) {
        let key = |file: &String| {
            let name = if file.starts_with('/') { file.rsplit('/').next()? } else { file };
            Some((name.into(), key_text(host, &user.home.join(".ssh").join(file))?.into()))
        };
        let keys: Map = files.iter().filter_map(key).collect();
        if !keys.is_empty() {
            all.insert(user.name.into(), keys.into());
        }
    }
    Ok(all)
}
