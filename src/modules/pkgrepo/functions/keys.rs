//! The keys of apt's repositories.

use std::path::{Path, PathBuf};

use super::Settings;
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Ignored, Probe, Unsupported, Url, functions};
use crate::host::Observer;
use crate::host::web::proxy_setting;
use crate::modules::pkgrepo::system::apt_keys::{KEYRINGS, Store, key_id};

functions! {
    struct Keys {
        /// Use `apt-key`, where that exists, instead of the files in `keydir`.
        aptkey: bool = true,
        /// The folder of keyrings; `/etc/apt/keyrings` unless given.
        keydir: Option<PathBuf> = None,
    }

    /// Return apt's keys, by id.
    pub struct GetRepoKeys as "pkg.get_repo_keys", Reads => get_repo_keys { keys: Keys }

    /// Add a key for apt, from a file, from text or from a server.
    pub struct AddRepoKey as "pkg.add_repo_key" => add_repo_key {
        /// A `salt://`, http(s) or local source.
        path: Option<String> = None,
        /// The key, as armoured text.
        text: Option<String> = None,
        /// The server to fetch `keyid` from.
        keyserver: Option<String> = None,
        /// The key's id.
        keyid: Value = None,
        /// The source's environment.
        saltenv: String = "base",
        keys: Keys,
        /// The keyring's name in `keydir`; that of `path` unless given.
        keyfile: Option<String> = None,
    }

    /// Remove one of apt's keys; from `keydir`, the keyring that holds it. Returns the id, or False if none does.
    pub struct DelRepoKey as "pkg.del_repo_key" => del_repo_key {
        _name: Ignored = None,
        keys: Keys,
        /// The key's id.
        keyid: Value,
        _keyid_ppa: Unsupported = false,
    }
}

impl Keys {
    fn store(&self, host: &Observer) -> Store {
        if self.aptkey && host.has_apt_key() {
            return Store::AptKey;
        }
        Store::Path(self.keydir.clone().unwrap_or_else(|| KEYRINGS.into()))
    }
}

pub fn is_given(settings: &Settings) -> bool {
    settings.key_url.is_some() || settings.key_text.is_some() || !settings.keyid.0.is_empty()
}

pub fn refuse_conflicts(settings: &Settings, keyring: Option<&Path>, host: &Observer) -> Result<()> {
    let has_id = !settings.keyid.0.is_empty();
    settings.keyid.0.iter().try_for_each(|id| key_id(id).map(drop))?;
    let refusal = match (&settings.key_url, &settings.key_text) {
        (Some(_), Some(_)) => r#"You may not use both "key_url" and "key_text" argument."#,
        (Some(_), _) if has_id => r#"You may not use both "keyid"/"keyserver" and "key_url" argument."#,
        (_, Some(_)) if has_id => r#"You may not use both "keyid"/"keyserver" and "key_text" argument."#,
        _ if has_id && settings.keyserver.is_none() => "both keyserver and keyid options required.",
        _ if is_given(settings) && keyring.is_none() && !(settings.aptkey && host.has_apt_key()) => {
            let error = Error::execution("missing 'signedby' or 'trusted' option when apt-key is missing");
            return Err(error.hint("the key needs a file: add [signed-by=/etc/apt/keyrings/NAME.gpg] to the line"));
        }
        _ => return Ok(()),
    };
    Err(Error::execution(refusal))
}

/// A key is downloaded only where there is none, but one that is at hand is compared.
pub fn is_missing(settings: &Settings, keyring: &Path, probe: &Probe) -> Result<bool> {
    let url = settings.key_url.as_ref().map(|source| Url::parse(source.trim(), &probe.saltenv())).transpose()?;
    let key = match url {
        _ if !probe.host().exists(keyring) => return Ok(is_given(settings)),
        Some(Url::Web(_)) => None,
        Some(url) => probe.files().load(&url)?,
        None => settings.key_text.as_ref().map(|text| text.as_bytes().into()),
    };
    key.map_or(Ok(false), |key| probe.host().keyring_has(keyring, &key).map(|has_it| !has_it))
}

fn add_from(cx: &Ctx, store: &Store, url: &Url) -> Result<()> {
    let key = cx.files.load(url)?.ok_or_else(|| Error::execution(format!("Error: file not found: {url}")))?;
    cx.host().add_apt_key(store, &key, false).map_err(|error| error.at(format!("Error: failed to add key from {url}")))
}

fn receive(cx: &Ctx, store: &Store, server: &str, id: &Value) -> Result<()> {
    let exceptions = cx.opts.get("no_proxy").and_then(Value::as_list).unwrap_or_default();
    let proxy = proxy_setting(cx.opts).filter(|_| !exceptions.contains(&server.into()));
    cx.host().receive_apt_key(store, server, &key_id(id)?, proxy.as_deref())
}

/// Adds the keys that a repository's settings give. With `signed-by`, apt looks nowhere but in that keyring.
pub fn install(settings: &Settings, keyring: Option<PathBuf>, cx: &Ctx, saltenv: &str) -> Result<()> {
    let (host, store) = (cx.host(), keyring.map_or(Store::AptKey, Store::Path));
    if let Some(source) = &settings.key_url {
        add_from(cx, &store, &Url::parse(source.trim(), saltenv)?)?;
    }
    if let Some(text) = &settings.key_text {
        host.add_apt_key(&store, text.as_bytes(), false).map_err(|error| error.at("Error: failed to add key"))?;
    }
    settings
        .keyid
        .0
        .iter()
        .try_for_each(|id| receive(cx, &store, settings.keyserver.as_deref().unwrap_or_default(), id))
}

/// `false` if there is no such key.
pub fn remove(host: &crate::host::Host, aptkey: bool, id: &Value) -> Result<bool> {
    host.remove_apt_key(&Keys { aptkey, keydir: None }.store(host), &key_id(id)?)
}

fn add_repo_key(args: AddRepoKey, cx: &Ctx) -> Result<bool> {
    let url = args.path.map(|path| Url::parse(&path, &args.saltenv)).transpose()?;
    let mut store = args.keys.store(cx.host());
    if let Store::Path(folder) = &mut store {
        let name = args.keyfile.as_deref().or(url.as_ref().map(Url::file_name)).filter(|name| !name.is_empty());
        folder.push(name.ok_or_else(|| Error::invocation("Without apt-key, the key needs a 'keyfile'"))?);
    }
    match (url, args.text, args.keyserver, args.keyid) {
        (Some(url), ..) => add_from(cx, &store, &url),
        (_, Some(text), ..) => cx.host().add_apt_key(&store, text.as_bytes(), false),
        (_, _, Some(server), id) if !id.is_null() => receive(cx, &store, &server, &id),
        _ => Err(Error::invocation("Give 'path', 'text', or both 'keyserver' and 'keyid'")),
    }?;
    cx.run_data.borrow_mut().package_lists_are_stale = true;
    Ok(true)
}

fn get_repo_keys(args: GetRepoKeys, cx: &Ctx) -> Result<Map> {
    cx.host().apt_keys(&args.keys.store(cx.host()))
}

fn del_repo_key(args: DelRepoKey, cx: &Ctx) -> Result<Value> {
    Ok(if cx.host().remove_apt_key(&args.keys.store(cx.host()), &key_id(&args.keyid)?)? {
        args.keyid
    } else {
        false.into()
    })
}
