//! The keys that may log in as a user.

use super::{Fingerprints, users_or_all};
use crate::base::known_hosts::decode;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, Files, FromArgument, Ignored, Keywords, OneOrMany, Url, functions};
use crate::host::{Host, Observer};
use crate::modules::ssh::system::KeyFile;
use crate::modules::ssh::system::authorized_keys::{AuthorizedKey, AuthorizedKeys, Presence};
use crate::modules::user::functions::existing;

functions! {
    pub struct Config {
        /// The file, from the user's home. `%u` is the user and `%h` the home.
        config: String = ".ssh/authorized_keys",
    }

    struct UserKey {
        /// The user.
        user: String,
        /// The public key, in base64.
        key: String,
    }

    struct UserSource {
        /// The user.
        user: String,
        /// A file of public keys.
        source: String,
        config: Config,
        /// The environment of a `salt://` source.
        saltenv: String = "base",
        _fingerprint_hash_type: Ignored = None,
    }

    /// Return the keys that may log in as a user. For a list of users or none, the answer is a map by user.
    pub struct AuthKeys as "ssh.auth_keys", Reads => auth_keys {
        /// The user or users.
        user: Value = None,
        config: Config,
        fingerprints: Fingerprints,
    }

    /// Tell what setting a key would do: `add`, `update` or `exists`.
    pub struct CheckKey as "ssh.check_key", Reads => check_key {
        subject: UserKey,
        /// Its kind, such as ssh-ed25519.
        enc: String,
        /// The text after it.
        comment: Option<String>,
        /// The options before it.
        options: OneOrMany<String>,
        config: Config,
        _cache_keys: Ignored = None,
        _fingerprint_hash_type: Ignored = None,
    }

    /// Tell the same of each key in a file.
    pub struct CheckKeyFile as "ssh.check_key_file", Reads => check_key_file { subject: UserSource }

    /// Let a key log in as a user. Returns `new`, `replace`, `no change`, or why not.
    pub struct SetAuthKey as "ssh.set_auth_key" => set_auth_key {
        subject: UserKey,
        /// Its kind, such as ssh-ed25519.
        enc: String = "ssh-rsa",
        /// The text after it.
        comment: Option<String> = None,
        /// The options before it.
        options: OneOrMany<String> = None,
        config: Config,
        _cache_keys: Ignored = None,
        _fingerprint_hash_type: Ignored = None,
    }

    /// Let each key in a file log in as a user.
    pub struct SetAuthKeyFromFile as "ssh.set_auth_key_from_file" => set_auth_key_from_file {
        subject: UserSource,
        /// Options in place of each key's own.
        options: OneOrMany<String> = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Keep a key from logging in as a user.
    pub struct RmAuthKey as "ssh.rm_auth_key" => rm_auth_key { subject: UserKey, config: Config, _fingerprint_hash_type: Ignored = None }

    /// Keep each key in a file from logging in as a user.
    pub struct RmAuthKeyFromFile as "ssh.rm_auth_key_from_file" => rm_auth_key_from_file { subject: UserSource }
}

/// A kind of key by its full name.
pub fn full_kind(given: &str) -> Result<&str> {
    const FULL: [&str; 7] =
        ["ssh-rsa", "ssh-dss", "ssh-ed25519", "ecdsa-sha2-nistp", "rsa-sha2-", "sk-ssh-", "sk-ecdsa-"];
    Ok(match given {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        _ if FULL.iter().any(|start| given.starts_with(start)) && !given.contains(char::is_whitespace) => given,
        _ => return Err(Error::execution(format!("Incorrect encryption key type '{given}'."))),
    })
}

pub fn assemble(key: &str, kind: &str, comment: Option<&str>, options: &[String]) -> Result<AuthorizedKey> {
    let (kind, comment) = (full_kind(kind)?.into(), comment.unwrap_or_default().trim_end().into());
    Ok(AuthorizedKey { options: options.join(","), kind, key: key.into(), comment })
}

/// The keys in a source, with `options` in place of their own if there are any. `None` if there is no such file.
pub fn source_keys(
    files: &Files,
    source: &str,
    saltenv: &str,
    options: &[String],
) -> Result<Option<Vec<AuthorizedKey>>> {
    let Some(bytes) = files.load(&Url::parse(source, saltenv)?)? else { return Ok(None) };
    let mut keys = indexmap::IndexMap::new();
    for found in AuthorizedKeys(bytes.to_vec()).keys() {
        let options = if options.is_empty() { found.options } else { options.join(",") };
        keys.insert(found.key.clone(), AuthorizedKey { options, ..found });
    }
    Ok(Some(keys.into_values().collect()))
}

pub fn no_keys(source: &str) -> String {
    format!("No keys detected in {source}. Is file properly formatted?")
}

pub fn advice(presence: Presence) -> &'static str {
    match presence {
        Presence::Missing => "add",
        Presence::Differs => "update",
        Presence::Same => "exists",
    }
}

pub fn removal(was_there: bool) -> &'static str {
    if was_there { "Key removed" } else { "Key not present" }
}

impl Config {
    fn file(&self, host: &Observer, name: &str) -> Result<KeyFile> {
        let (user, mut path, mut letters) = (existing(host, name)?, String::new(), self.config.chars());
        while let Some(letter) = letters.next() {
            match (letter == '%').then(|| letters.next()) {
                None | Some(Some('%')) => path.push(letter),
                Some(Some('u')) => path += name,
                Some(Some('h')) => path += &user.home.to_string_lossy(),
                Some(_) => return Err(Error::execution("AuthorizedKeysFile path: a % must be followed by u, h or %")),
            }
        }
        Ok(KeyFile { path: user.home.join(path), owner: Some(user) })
    }

    /// Empty if there is no such user or file.
    pub fn read(&self, host: &Observer, user: &str) -> Result<AuthorizedKeys> {
        if host.user(user).is_none() {
            return Ok(AuthorizedKeys::default());
        }
        self.file(host, user)?.read(host).map(AuthorizedKeys)
    }

    /// Whether the user exists, and their home too if the file is in it.
    pub fn can_write(&self, host: &Observer, user: &str) -> Result<bool> {
        Ok(host.user(user).is_some() && !self.file(host, user)?.lacks_home(host))
    }

    /// Makes all the changes in one write, if there are any.
    pub fn edit<T>(&self, host: &Host, user: &str, change: impl FnOnce(&mut AuthorizedKeys) -> T) -> Result<T> {
        let old = self.read(host, user)?;
        let mut new = old.clone();
        let answer = change(&mut new);
        if new != old {
            self.file(host, user)?.write(host, &new.0)?;
        }
        Ok(answer)
    }

    /// Returns the greatest change that it made: a replacement, or else an addition.
    pub fn set(&self, host: &Host, user: &str, keys: &[AuthorizedKey]) -> Result<Presence> {
        let before: Vec<_> = self.edit(host, user, |file| keys.iter().map(|key| file.set(key)).collect())?;
        Ok([Presence::Differs, Presence::Missing].into_iter().find(|it| before.contains(it)).unwrap_or(Presence::Same))
    }

    /// Returns whether any was there.
    pub fn remove(&self, host: &Host, user: &str, keys: &[AuthorizedKey]) -> Result<bool> {
        self.edit(host, user, |file| keys.iter().filter(|it| file.remove(&it.key)).count() > 0)
    }

    fn set_and_tell(&self, cx: &Ctx, user: &str, keys: &[AuthorizedKey]) -> Result<&'static str> {
        let host = cx.host();
        if keys.is_empty() || !self.can_write(host, user)? {
            return Ok(cx.failing("fail"));
        }
        if let Some(bad) = keys.iter().find(|key| !key.is_valid()) {
            let is_one_word = !bad.key.contains(char::is_whitespace);
            return Ok(cx.failing(if is_one_word && decode(&bad.key).is_none() {
                "Invalid public key"
            } else {
                "invalid"
            }));
        }
        Ok(match self.set(host, user, keys)? {
            Presence::Missing => "new",
            Presence::Differs => "replace",
            Presence::Same => "no change",
        })
    }
}

impl UserSource {
    fn keys(&self, cx: &Ctx, options: &[String]) -> Result<Vec<AuthorizedKey>> {
        let keys = source_keys(&cx.files, &self.source, &self.saltenv, options)?;
        let keys = keys.ok_or_else(|| Error::execution("Failed to pull key file from salt file server"))?;
        if keys.is_empty() {
            log::error!("{}", no_keys(&self.source));
        }
        Ok(keys)
    }
}

impl AuthKeys {
    fn of(&self, host: &Observer, user: &str) -> Result<Map> {
        let describe = |found: AuthorizedKey| {
            let details = map! {
                "enc" => found.kind,
                "comment" => found.comment.split_whitespace().collect::<Vec<_>>().join(" "),
                "options" => found.options.split_terminator(',').collect::<Value>(),
                "fingerprint" => self.fingerprints.of(&found.key)?,
            };
            Ok((found.key.into(), details.into()))
        };
        self.config.read(host, user)?.keys().map(describe).collect()
    }
}

fn auth_keys(args: AuthKeys, cx: &Ctx) -> Result<Map> {
    let (host, mut all) = (cx.host(), Map::new());
    if args.user.is_truthy() && args.user.as_list().is_none() {
        return args.of(host, &args.user.to_string());
    }
    let named = OneOrMany::<String>::from_argument(args.user.clone(), None).map_err(Error::invocation)?.0;
    for user in users_or_all(host, named.into_iter().filter(|name| !name.is_empty()).collect()) {
        // One user's link must not hide the keys of all the others.
        let is_readable = |file: KeyFile| host.read_guarded(&file.path).inspect_err(|error| log::warn!("{error}"));
        if args.config.file(host, &user).and_then(is_readable).is_ok_and(|bytes| bytes.is_some()) {
            all.insert((&user).into(), args.of(host, &user)?.into());
        }
    }
    Ok(all)
}

fn check_key(args: CheckKey, cx: &Ctx) -> Result<&'static str> {
    let key = assemble(&args.subject.key, &args.enc, args.comment.as_deref(), &args.options.0)?;
    Ok(advice(args.config.read(cx.host(), &args.subject.user)?.presence(&key)))
}

fn check_key_file(args: CheckKeyFile, cx: &Ctx) -> Result<Map> {
    let UserSource { user, source, config, saltenv, .. } = &args.subject;
    let (file, keys) = (config.read(cx.host(), user)?, source_keys(&cx.files, source, saltenv, &[])?);
    Ok(keys.iter().flatten().map(|key| ((&key.key).into(), advice(file.presence(key)).into())).collect())
}

fn set_auth_key(args: SetAuthKey, cx: &Ctx) -> Result<&'static str> {
    let key = assemble(&args.subject.key, &args.enc, args.comment.as_deref(), &args.options.0)?;
    args.config.set_and_tell(cx, &args.subject.user, &[key])
}

fn set_auth_key_from_file(args: SetAuthKeyFromFile, cx: &Ctx) -> Result<&'static str> {
    args.subject.config.set_and_tell(cx, &args.subject.user, &args.subject.keys(cx, &args.options.0)?)
}

fn rm_auth_key(args: RmAuthKey, cx: &Ctx) -> Result<&'static str> {
    args.config.edit(cx.host(), &args.subject.user, |file| file.remove(&args.subject.key)).map(removal)
}

fn rm_auth_key_from_file(args: RmAuthKeyFromFile, cx: &Ctx) -> Result<&'static str> {
    let keys = args.subject.keys(cx, &[])?;
    if keys.is_empty() {
        Ok(cx.failing("fail"))
    } else {
        args.subject.config.remove(cx.host(), &args.subject.user, &keys).map(removal)
    }
}
