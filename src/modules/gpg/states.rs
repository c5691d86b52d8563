//! `gpg.*` states.

use super::system::keys::{Key, Trust};
use super::system::{Keyring, Place, scan};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, Url, states};
use crate::modules::common::{Given, not_yet_known};

states! {
    struct Keys {
        /// A key's id or fingerprint.
        name: String,
        /// Several, in place of `name`.
        keys: OneOrMany<String> = None,
        place: Place,
    }

    /// Have public keys. One that has expired is fetched again.
    struct Present as "gpg.present", Reads {
        wanted: Keys,
        /// The server to ask first: `keys.openpgp.org` unless given.
        keyserver: Option<String> = None,
        /// How far their owners are trusted: `unknown`, `not_trusted`, `marginally`, `fully` or `ultimately`.
        trust: Given<String> = None,
        /// Local, `salt://` or http(s) files to look in next.
        source: OneOrMany<String> = None,
        /// Ask no server.
        skip_keyserver: bool = false,
        /// The keys themselves, in place of a server and files.
        text: Given<String> = None,
        /// Fetch a key again for so many days after a subkey has expired.
        subkey_maxage: Given<i64> = 100,
    }

    /// Have no such public keys.
    struct Absent as "gpg.absent", Reads {
        unwanted: Keys,
        /// Remove the `keyring` once it is empty.
        keyring_absent_if_empty: bool = false,
    }
}

impl Keys {
    fn names(&self) -> &[String] {
        if self.keys.0.is_empty() { std::slice::from_ref(&self.name) } else { &self.keys.0 }
    }

    /// An earlier state may yet supply gpg or the user.
    fn check(
        &self,
        probe: &Probe,
        check: impl FnOnce(Keyring, &[Key]) -> Result<Check<Keyring>>,
    ) -> Result<Check<Keyring>> {
        match self.place.open(probe).and_then(|keyring| Ok((keyring.keys(false)?, keyring))) {
            Ok((keys, keyring)) => check(keyring, &keys),
            Err(error) => Ok(not_yet_known(&error)),
        }
    }
}

/// What is said of one key, and its changes.
#[derive(Default)]
struct Report {
    lines: Vec<String>,
    changes: Map,
}

impl Report {
    fn note(&mut self, line: String, change: &str, value: impl Into<Value>) {
        self.lines.push(line);
        self.changes.insert(change.into(), value.into());
    }

    fn add_to(self, name: &str, comments: &mut Vec<String>, changes: &mut Map) {
        comments.push(self.lines.iter().fold(format!("Key {name}:"), |all, line| format!("{all}\n  * {line}")));
        changes.extend((!self.changes.is_empty()).then(|| (name.into(), self.changes.into())));
    }
}

impl Present {
    fn stale_subkeys<'k>(&self, key: &'k Key) -> Vec<&'k Key> {
        let is_recent = |days| self.subkey_maxage.0.is_some_and(|most| most > 0 && days <= most);
        key.subkeys.iter().filter(|subkey| subkey.days_expired().is_some_and(is_recent)).collect()
    }

    fn needs_fetching(&self, key: Option<&Key>) -> bool {
        key.is_none_or(|key| key.days_expired().is_some() || !self.stale_subkeys(key).is_empty())
    }

    fn level(&self) -> Result<Option<&'static Trust>> {
        self.trust.0.as_deref().map(Trust::named).transpose()
    }

    fn foresee(&self, name: &str, key: Option<&Key>) -> Result<Report> {
        let mut report = Report::default();
        match key {
            None => report.note(format!("Would have added {name} to GPG keychain"), "added", true),
            Some(key) if key.days_expired().is_some() => {
                report.note(format!("Would have attempted to update {name} because it is expired"), "refresh", true);
            }
            Some(key) if self.needs_fetching(Some(key)) => {
                report.note(
                    format!("Would have attempted to update {name} because it has expired subkeys:"),
                    "refresh",
                    true,
                );
                let line = |it: &Key| format!("  - {} (expired on {})", it.id(), it.date(6).unwrap_or_default());
                report.lines.extend(self.stale_subkeys(key).into_iter().map(line));
            }
            Some(_) => report.lines.push(format!("GPG Public Key {name} already in keychain")),
        }
        match self.level()? {
            Some(level) if key.is_some_and(|key| key.has_trust(level)) => {
                report.lines.push(format!("GPG Public Key {name} already in correct trust state"));
            }
            Some(level) => {
                report.note(format!("Would have set trust level for {name} to {}", level.name), "trust", level.name)
            }
            None => {}
        }
        Ok(report)
    }

    fn fetch(&self, keyring: &Keyring, cx: &Ctx, name: &str, old: Option<&Key>) -> Result<()> {
        let import = |data: &[u8]| match scan(data)?.into_iter().find(|key| key.is_called(name)) {
            None => Err(Error::execution(format!("Passed text did not contain the requested key {name}"))),
            Some(key) if old.is_some() && key.days_expired().is_some() => {
                Err(Error::execution(format!("Passed text contained the key {name}, but it's expired")))
            }
            Some(key) => {
                keyring.import(cx.host(), data, &[key.fingerprint])?.map_or(Ok(()), |said| said.checked().map(drop))
            }
        };
        if let Some(text) = &self.text.0 {
            return import(text.as_bytes());
        }
        let mut failure = String::new();
        if !self.skip_keyserver {
            let said = keyring.receive(cx.host(), self.keyserver.as_deref(), &[name.into()])?;
            let has_news = said.status("IMPORT_OK").any(|words| words.first() != Some(&"0"));
            match said.checked() {
                done if has_news || self.source.0.is_empty() => return done.map(drop),
                done => failure = done.err().map(|error| format!("{error}\n")).unwrap_or_default(),
            }
        }
        let read = |source: &String| cx.files.load(&Url::parse(source, &cx.saltenv()).ok()?).ok().flatten();
        if self.source.0.iter().filter_map(read).any(|data| import(&data).is_ok()) {
            return Ok(());
        }
        Err(Error::execution(format!(
            "{failure}none of the specified sources were found or contained the (unexpired) key {name}."
        )))
    }

    fn note_refresh(&self, name: &str, old: &Key, new: &Key, report: &mut Report) {
        let ids = |keys: Vec<&Key>| keys.iter().map(|key| key.id().to_owned()).collect::<Vec<_>>();
        let only_in = |these: Vec<String>, those: Vec<String>| {
            these.into_iter().filter(|id| !those.contains(id)).collect::<Value>()
        };
        let mut subkeys = map! {
            "added" => only_in(ids(new.subkeys.iter().collect()), ids(old.subkeys.iter().collect())),
            "extended" => only_in(ids(self.stale_subkeys(old)), ids(self.stale_subkeys(new))),
        };
        subkeys.retain(|_, ids| ids.is_truthy());
        if old.days_expired().is_some() {
            report.note(format!("Updated {name} because it was expired"), "refresh", true);
        } else if subkeys.is_empty() {
            report.lines.push(format!(
                "Attempted to update {name} because it has expired subkeys, but no new signatures or keys were found"
            ));
        } else {
            report.note(format!("Updated {name} because it had expired subkeys."), "refresh", true);
            report.changes.insert("subkeys".into(), subkeys.into());
        }
    }

    fn settle(&self, keyring: &Keyring, cx: &Ctx, name: &str, report: &mut Report) -> Result<()> {
        let old = keyring.key(name, false)?;
        let is_fetched =
            self.needs_fetching(old.as_ref()) && self.fetch(keyring, cx, name, old.as_ref()).map(|()| true)?;
        let key = keyring
            .key(name, false)?
            .ok_or_else(|| Error::execution(format!("The new key {name} could not be retrieved.")))?;
        report.changes.extend(old.is_none().then(|| ("added".into(), true.into())));
        match &old {
            _ if key.days_expired().is_some() => {
                return Err(Error::execution(format!("The new key {name} is expired.")));
            }
            None => report.lines.push(format!("Added {name} to GPG keychain")),
            Some(old) if is_fetched => self.note_refresh(name, old, &key, report),
            Some(_) => report.lines.push(format!("GPG Public Key {name} already in keychain")),
        }
        match self.level()? {
            Some(level) if key.has_trust(level) => {
                report.lines.push(format!("GPG Public Key {name} already in correct trust state"))
            }
            Some(level) => {
                keyring.set_trust(cx.host(), &key, level)?;
                report.note(format!("Set trust level for {name} to {}", level.name), "trust", level.name);
            }
            None => {}
        }
        Ok(())
    }
}

impl State for Present {
    type Plan = Keyring;

    fn check(&self, probe: &Probe) -> Result<Check<Keyring>> {
        if self.skip_keyserver && self.text.0.is_none() && self.source.0.is_empty() {
            return Err(Error::execution("When skipping keyservers, you must provide at least one source"));
        }
        self.wanted.check(probe, |keyring, keys| {
            let (mut comments, mut changes) = (Vec::new(), Map::new());
            for name in self.wanted.names() {
                self.foresee(name, keys.iter().find(|key| key.is_called(name)))?.add_to(
                    name,
                    &mut comments,
                    &mut changes,
                );
            }
            let comment = comments.join("\n");
            Ok(if changes.is_empty() {
                Check::Satisfied(comment)
            } else {
                Check::Change(keyring, Outcome::pending(comment, changes))
            })
        })
    }

    fn apply(&self, keyring: Keyring, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (mut comments, mut has_failed) = (Vec::new(), false);
        for name in self.wanted.names() {
            let mut report = Report::default();
            if let Err(error) = self.settle(&keyring, cx, name, &mut report) {
                report.lines.extend(error.to_string().lines().map(Into::into));
                has_failed = true;
            }
            report.add_to(name, &mut comments, changes);
        }
        if has_failed { Err(Error::execution(comments.join("\n"))) } else { Ok(comments.join("\n")) }
    }

    fn sources(&self) -> Vec<String> {
        self.source.0.clone()
    }
}

impl Absent {
    /// The comment's lines and the changes, as `delete` deals with each key that is there.
    fn go_through(
        &self,
        keys: &[Key],
        verb: &str,
        changes: &mut Map,
        delete: impl Fn(&Key) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (mut lines, mut deleted) = (Vec::new(), Vec::new());
        for name in self.unwanted.names() {
            let Some(key) = keys.iter().find(|key| key.is_called(name)) else {
                lines.push(format!("{name} not found in GPG keychain"));
                continue;
            };
            delete(key)?;
            lines.push(format!("{verb} {name} from GPG keychain"));
            deleted.push(name);
            changes.insert("deleted".into(), deleted.clone().into());
        }
        Ok(lines)
    }

    fn doomed_file<'k>(&self, keyring: &'k Keyring, keys: &[Key]) -> Option<&'k std::path::PathBuf> {
        let stays = |key: &Key| !self.unwanted.names().iter().any(|name| key.is_called(name));
        keyring.file().filter(|file| {
            self.keyring_absent_if_empty && crate::host::Observer.is_file(file) && !keys.iter().any(stays)
        })
    }
}

impl State for Absent {
    type Plan = Keyring;

    fn check(&self, probe: &Probe) -> Result<Check<Keyring>> {
        self.unwanted.check(probe, |keyring, keys| {
            let mut changes = Map::new();
            let comment = self.go_through(keys, "Would have deleted", &mut changes, |_| Ok(()))?.join("\n");
            changes.extend(
                self.doomed_file(&keyring, keys).map(|file| ("removed".into(), file.display().to_string().into())),
            );
            Ok(if changes.is_empty() {
                Check::Satisfied(comment)
            } else {
                Check::Change(keyring, Outcome::pending(comment, changes))
            })
        })
    }

    fn apply(&self, keyring: Keyring, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let keys = keyring.keys(false)?;
        let mut lines = self.go_through(&keys, "Deleted", changes, |key| keyring.delete(cx.host(), key, false))?;
        if let Some(file) = self.doomed_file(&keyring, &keys) {
            cx.host().remove(file)?;
            lines.push(format!("Removed empty keyring file {}", file.display()));
            changes.insert("removed".into(), file.display().to_string().into());
        }
        Ok(lines.join("\n"))
    }
}
