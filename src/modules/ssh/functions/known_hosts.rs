//! The host keys that a user, or the whole system, trusts.

use std::path::Path;

use super::Fingerprints;
use super::auth::full_kind;
use crate::base::known_hosts::{decode, hash_name};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ctx, functions};
use crate::host::{Follow, Host, Observer, Ownership};
use crate::modules::common::Given;
use crate::modules::ssh::system::KeyFile;
use crate::modules::ssh::system::known_hosts::{HostKey, KnownHosts};

functions! {
    pub struct Whose {
        /// The user; without one, the whole system.
        user: Given<String> = None,
    }

    pub struct Config {
        /// The file: `.ssh/known_hosts` in the user's home, or /etc/ssh/ssh_known_hosts, unless given.
        config: Given<String> = None,
    }

    pub struct Hostname {
        /// The server's name or address.
        hostname: String = "",
    }

    pub struct Port {
        /// The server's port.
        port: Given<u32> = None,
    }

    pub struct Scan {
        /// Write names as hashes. It cannot go with a port other than 22.
        hash_known_hosts: bool = true,
        /// The seconds to wait for the server.
        timeout: u32 = 5,
        fingerprints: Fingerprints,
    }

    pub struct Trust {
        /// The fingerprint that the server's key must have.
        pub fingerprint: Given<String> = None,
        /// The key, in base64. Without it, the server is asked.
        pub key: Given<String> = None,
        port: Port,
        /// The kind of key; needed with `key`.
        pub enc: Given<String> = None,
        pub config: Config,
        scan: Scan,
    }

    /// List the keys that are known for a server, or return None.
    pub struct GetEntries as "ssh.get_known_host_entries", Reads => get_entries {
        whose: Whose,
        server: Hostname,
        config: Config,
        port: Port,
        fingerprints: Fingerprints,
    }

    /// List the keys that a server shows, or return None.
    pub struct RecvEntries as "ssh.recv_known_host_entries", Reads => recv_entries {
        server: Hostname,
        /// The kind of key; all unless given.
        enc: Given<String> = None,
        port: Port,
        scan: Scan,
    }

    /// Tell what setting a server's key would do: `add`, `update` or `exists`.
    pub struct CheckKnownHost as "ssh.check_known_host", Reads => check_known_host {
        whose: Whose,
        server: Hostname,
        /// The key, in base64.
        key: Given<String> = None,
        /// Its fingerprint.
        fingerprint: Given<String> = None,
        config: Config,
        port: Port,
        fingerprints: Fingerprints,
    }

    /// Trust a server's key.
    pub struct SetKnownHost as "ssh.set_known_host" => set_known_host { whose: Whose, server: Hostname, trust: Trust }

    /// Forget a server's keys.
    pub struct RmKnownHost as "ssh.rm_known_host" => rm_known_host { whose: Whose, server: Hostname, config: Config, port: Port }

    /// Write all the names in a known_hosts file as hashes.
    pub struct HashKnownHosts as "ssh.hash_known_hosts" => hash_known_hosts { whose: Whose, config: Config }
}

fn fail<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::execution(why))
}

/// Salt's functions return these failures, and do not raise them.
fn reported<T: Into<Value>>(cx: &Ctx, result: Result<T>) -> Result<Value> {
    Ok(result
        .map_or_else(|error| cx.failing(map! { "status" => "error", "error" => error.to_string() }.into()), Into::into))
}

impl Whose {
    pub fn is_system(&self) -> bool {
        self.user.0.is_none()
    }
}

impl Config {
    pub fn text(&self, whose: &Whose) -> &str {
        self.config.0.as_deref().unwrap_or(if whose.is_system() {
            "/etc/ssh/ssh_known_hosts"
        } else {
            ".ssh/known_hosts"
        })
    }

    pub fn file(&self, host: &Observer, whose: &Whose) -> Result<KeyFile> {
        let path = Path::new(self.text(whose));
        match whose.user.0.as_ref().map(|name| (name, host.user(name))) {
            None if path.is_absolute() => Ok(KeyFile { path: path.into(), owner: None }),
            None => fail("Cannot determine absolute path to file."),
            Some((name, None)) => fail(format!("User {name} does not exist")),
            Some((_, Some(user))) => Ok(KeyFile { path: user.home.join(path), owner: Some(user) }),
        }
    }
}

impl Port {
    fn unusual(&self) -> Option<u32> {
        self.port.0.filter(|port| ![0, 22].contains(port))
    }
}

/// A server's name as the file has it.
pub fn full_name(name: &str, port: Option<u32>) -> Result<String> {
    if name.is_empty() {
        return fail("hostname argument required");
    }
    if name.starts_with(['-', '#', '@', '|']) || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return fail(format!("{} is not the name of a host", Value::from(name).repr()));
    }
    Ok(port.map_or_else(|| name.into(), |port| format!("[{name}]:{port}")))
}

pub fn find(host: &Observer, file: &KeyFile, name: &str) -> Result<Vec<HostKey>> {
    let known = KnownHosts(file.read(host)?);
    // Several names with commas between them are known if each is.
    let each: Vec<_> = name.split(',').map(|name| known.find(name)).collect();
    Ok(each[0]
        .iter()
        .filter(|first| each.iter().all(|keys| keys.iter().any(|it| it.key == first.key)))
        .cloned()
        .collect())
}

/// Leaves the old content beside the file, as `ssh-keygen` does, and returns what that would print.
fn rewrite(host: &Host, file: &KeyFile, old: &[u8], new: &[u8]) -> Result<String> {
    let (path, backup) = (file.path.display(), file.path.with_added_extension("old"));
    if let Some(info) = host.info(&file.path, true)? {
        host.write_file(&backup, Follow::Folders, Ownership::of(&info), old)?;
    }
    file.write(host, new).map(|()| format!("{path} updated.\nOriginal contents retained as {path}.old"))
}

fn existing_content(host: &Observer, file: &KeyFile) -> Result<Vec<u8>> {
    host.read_guarded(&file.path)?
        .map_or_else(|| fail(format!("Known hosts file {} does not exist", file.path.display())), Ok)
}

/// Returns what `ssh-keygen -R` would print.
pub fn remove(host: &Host, file: &KeyFile, name: &str) -> Result<String> {
    let old = existing_content(host, file)?;
    let mut new = KnownHosts(old.clone());
    let lines = name.split(',').flat_map(|name| new.remove(name, None));
    let found: String = lines.map(|line| format!("# Host {name} found: line {line}\n")).collect();
    if found.is_empty() {
        return Ok(format!("Host {name} not found in {}", file.path.display()));
    }
    Ok(found + &rewrite(host, file, &old, &new.0)?)
}

impl Fingerprints {
    pub const USUAL: Self = Self { fingerprint_hash_type: None };

    /// None for no keys.
    pub fn describe(&self, keys: &[HostKey]) -> Result<Value> {
        let describe = |it: &HostKey| {
            Ok(
                map! { "hostname" => &it.names, "key" => &it.key, "enc" => &it.kind, "fingerprint" => self.of(&it.key)? },
            )
        };
        if keys.is_empty() { Ok(Value::Null) } else { keys.iter().map(describe).collect::<Result<Value>>() }
    }

    fn select(&self, keys: &[HostKey], fingerprint: &str) -> Result<Vec<HostKey>> {
        self.of("")?;
        Ok(keys
            .iter()
            .filter(|it| self.of(&it.key).is_ok_and(|own| own.eq_ignore_ascii_case(fingerprint)))
            .cloned()
            .collect())
    }

    fn advice(&self, known: &[HostKey], key: Option<&str>, fingerprint: Option<&str>) -> Result<&'static str> {
        Ok(match (key, fingerprint) {
            _ if known.is_empty() => "add",
            (Some(key), _) if known.iter().all(|it| it.key != key) => "update",
            (None, Some(fingerprint)) if self.select(known, fingerprint)?.is_empty() => "update",
            _ => "exists",
        })
    }
}

impl Scan {
    fn run(&self, host: &Observer, name: &str, port: Option<u32>, kind: Option<&str>) -> Result<Vec<HostKey>> {
        // ssh-keyscan would scan a whole network.
        if name.contains('/') {
            return fail(format!("'{name}' is not the name of a host"));
        }
        let mut keys = Vec::new();
        for found in host.scan_host_keys(name, port, kind, self.timeout)? {
            if !self.hash_known_hosts {
                keys.push(found);
                continue;
            }
            for name in found.names.split(',') {
                keys.push(HostKey { names: hash_name(&name.to_ascii_lowercase())?, ..found.clone() });
            }
        }
        Ok(keys)
    }
}

pub enum Setting {
    /// The keys that were there already.
    Exists(Vec<String>),
    Updated {
        old: Value,
        new: Value,
    },
}

impl Trust {
    pub fn advice(&self, host: &Observer, file: &KeyFile, name: &str) -> Result<&'static str> {
        let known = find(host, file, &full_name(name, self.port.unusual())?)?;
        self.scan.fingerprints.advice(&known, self.key.0.as_deref().map(str::trim), self.fingerprint.0.as_deref())
    }

    fn given_key(&self, name: &str) -> Result<Option<HostKey>> {
        let Some(key) = self.key.0.as_deref().map(str::trim) else { return Ok(None) };
        let Some(kind) = &self.enc.0 else { return fail("Required argument \"enc\" if using \"key\" argument.") };
        if key.is_empty() || key.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return fail("the key must be one word, in base64");
        }
        if decode(key).is_none() {
            log::warn!("The key for {name} is not base64, so ssh will ignore it");
        }
        Ok(Some(HostKey { names: name.into(), kind: full_kind(kind)?.into(), key: key.into() }))
    }

    /// The keys that the server shows. With a fingerprint, nothing vouches for its others.
    fn scanned(&self, host: &Observer, name: &str) -> Result<Vec<HostKey>> {
        let shown = self.scan.run(host, name, self.port.unusual(), self.enc.0.as_deref())?;
        match &self.fingerprint.0 {
            _ if shown.is_empty() => fail("Unable to receive remote host keys"),
            None => Ok(shown),
            Some(fingerprint) => Some(self.scan.fingerprints.select(&shown, fingerprint)?).filter(|it| !it.is_empty()).map_or_else(
                || fail("Remote host public keys found but none of their fingerprints match the one you have provided"),
                Ok,
            ),
        }
    }

    pub fn set(&self, host: &Host, file: &KeyFile, name: &str) -> Result<Setting> {
        let (full_name, fingerprints) = (full_name(name, self.port.unusual())?, &self.scan.fingerprints);
        if self.port.unusual().is_some() && self.scan.hash_known_hosts {
            return fail("argument port can not be used in conjunction with argument hash_known_hosts");
        }
        let (given, old) = (self.given_key(&full_name)?, find(host, file, &full_name)?);
        let kind = self.enc.0.as_deref().map(|kind| full_kind(kind).unwrap_or(kind));
        let stored: Vec<_> =
            old.iter().filter(|it| kind.is_none_or(|kind| kind == it.kind)).map(|it| it.key.clone()).collect();
        let is_known = match (&given, &self.fingerprint.0) {
            (Some(given), _) => stored.contains(&given.key),
            (None, Some(fingerprint)) => !fingerprints.select(&old, fingerprint)?.is_empty(),
            (None, None) => false,
        };
        if is_known {
            return Ok(Setting::Exists(stored));
        }
        let new = given.clone().map_or_else(|| self.scanned(host, name), |given| Ok(vec![given]))?;
        if new.iter().all(|it| stored.contains(&it.key)) && stored.iter().all(|key| new.iter().any(|it| it.key == *key))
        {
            return Ok(Setting::Exists(stored));
        }
        let mut known = KnownHosts(file.read(host)?);
        full_name.split(',').for_each(|name| drop(known.remove(name, kind)));
        // Salt hashes every name in the file, and nothing could bring the others back.
        let is_hashed = given.is_some() && self.scan.hash_known_hosts;
        for key in &new {
            if !is_hashed {
                known.add(key);
                continue;
            }
            for name in key.names.split(',') {
                let names =
                    if name.contains(['*', '?', '!']) { name.into() } else { hash_name(&name.to_ascii_lowercase())? };
                known.add(&HostKey { names, ..key.clone() });
            }
        }
        let new = match given {
            Some(given) => vec![map! { "hostname" => name, "enc" => self.enc.0.as_ref(), "key" => given.key }].into(),
            None => fingerprints.describe(&new)?,
        };
        let old = fingerprints.describe(&old)?;
        file.write(host, &known.0).map(|()| Setting::Updated { old, new })
    }
}

fn get_entries(args: GetEntries, cx: &Ctx) -> Result<Value> {
    let name = full_name(&args.server.hostname, args.port.unusual())?;
    let file = args.config.file(cx.host(), &args.whose);
    reported(cx, file.and_then(|file| args.fingerprints.describe(&find(cx.host(), &file, &name)?)))
}

fn recv_entries(args: RecvEntries, cx: &Ctx) -> Result<Value> {
    let name = full_name(&args.server.hostname, None)?;
    args.scan.fingerprints.describe(&args.scan.run(cx.host(), &name, args.port.unusual(), args.enc.0.as_deref())?)
}

fn check_known_host(args: CheckKnownHost, cx: &Ctx) -> Result<Value> {
    reported(
        cx,
        full_name(&args.server.hostname, args.port.unusual()).and_then(|name| {
            let known = find(cx.host(), &args.config.file(cx.host(), &args.whose)?, &name)?;
            args.fingerprints.advice(&known, args.key.0.as_deref(), args.fingerprint.0.as_deref())
        }),
    )
}

fn set_known_host(args: SetKnownHost, cx: &Ctx) -> Result<Value> {
    let file = args.trust.config.file(cx.host(), &args.whose);
    reported(
        cx,
        file.and_then(|file| args.trust.set(cx.host(), &file, &args.server.hostname)).map(|setting| match setting {
            Setting::Exists(keys) => map! { "status" => "exists", "keys" => keys },
            Setting::Updated { old, new } => map! { "status" => "updated", "old" => old, "new" => new },
        }),
    )
}

fn rm_known_host(args: RmKnownHost, cx: &Ctx) -> Result<Value> {
    reported(
        cx,
        full_name(&args.server.hostname, args.port.unusual()).and_then(|name| {
            let comment = remove(cx.host(), &args.config.file(cx.host(), &args.whose)?, &name)?;
            Ok(map! { "status" => "removed", "comment" => comment })
        }),
    )
}

fn hash_known_hosts(args: HashKnownHosts, cx: &Ctx) -> Result<Value> {
    reported(
        cx,
        args.config.file(cx.host(), &args.whose).and_then(|file| -> Result<Map> {
            let old = existing_content(cx.host(), &file)?;
            let mut new = KnownHosts(old.clone());
            let comment = if new.hash()? { rewrite(cx.host(), &file, &old, &new.0)? } else { String::new() };
            Ok(map! { "status" => "updated", "comment" => comment })
        }),
    )
}
