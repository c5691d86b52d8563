//! `ssh_auth.*`: the keys that may log in as a user.

use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::modules::common::Given;
use crate::modules::ssh::functions::auth::{Config, advice, assemble, no_keys, removal, source_keys};
use crate::modules::ssh::system::authorized_keys::{AuthorizedKey, AuthorizedKeys, Presence};

states! {
    struct Common {
        /// The user.
        user: String,
        /// The kind of a key that is given without one.
        enc: String = "ssh-rsa",
        /// The comment of a key that is given without one.
        comment: Option<String> = None,
        /// A file of public keys to take instead.
        source: Given<String> = None,
        /// The options of a key that is given without any, and of every key from `source`.
        options: Given<OneOrMany<String>> = None,
        config: Config,
        _fingerprint_hash_type: Ignored = None,
    }

    /// Let a key log in as a user.
    ///
    /// Example:
    ///
    ///     deploy-key:
    ///       ssh_auth.present:
    ///         - user: deploy
    ///         - source: salt://keys/deploy.pub
    struct Present as "ssh_auth.present", Reads {
        /// The public key: in base64, or as a whole line of authorized_keys.
        name: String,
        common: Common,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Keep a key from logging in as a user.
    struct Absent as "ssh_auth.absent", Reads {
        /// The public key: in base64, or as a whole line of authorized_keys.
        name: String,
        common: Common,
    }

    /// Let these keys and no others log in as a user.
    struct Manage as "ssh_auth.manage", Reads {
        _name: Ignored,
        /// The public keys: each in base64, or as a whole line of authorized_keys.
        ssh_keys: Option<OneOrMany<String>>,
        common: Common,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }
}

fn preview(is_pending: bool, comment: String) -> Outcome {
    if is_pending { Outcome::pending(comment, Map::new()) } else { Outcome::settled(true, comment, Map::new()) }
}

fn change(before: Presence) -> Option<&'static str> {
    match before {
        Presence::Missing => Some("New"),
        Presence::Differs => Some("Updated"),
        Presence::Same => None,
    }
}

impl Common {
    fn options(&self) -> &[String] {
        self.options.0.as_ref().map_or(&[], |options| &options.0)
    }

    fn key(&self, text: &str) -> Result<AuthorizedKey> {
        let (comment, options) = (self.comment.as_deref(), self.options());
        let Some(line) = AuthorizedKey::parse(text) else {
            let (key, own) = text.trim().split_once(char::is_whitespace).unzip();
            return assemble(key.unwrap_or(text.trim()), &self.enc, own.map(str::trim).or(comment), options);
        };
        let comment = Some(line.comment.as_str()).filter(|own| !own.is_empty()).or(comment);
        let options = if line.options.is_empty() { options } else { std::slice::from_ref(&line.options) };
        assemble(&line.key, &line.kind, comment, options)
    }

    /// `None` if the source is missing.
    fn keys(&self, probe: &Probe, texts: &[String]) -> Result<Option<Vec<AuthorizedKey>>> {
        let Some(source) = &self.source.0 else {
            return texts.iter().map(|text| self.key(text)).collect::<Result<_>>().map(Some);
        };
        match source_keys(probe.files(), source, &probe.saltenv(), self.options())? {
            Some(keys) if keys.is_empty() => Err(Error::execution(no_keys(source))),
            keys => Ok(keys),
        }
    }

    /// How the reports name the keys.
    fn label<'a>(&self, name: &'a str, keys: &'a [AuthorizedKey]) -> &'a str {
        keys.first().filter(|_| self.source.0.is_none()).map_or(name, |only| &only.key)
    }

    /// The work of adding keys, unless something is in its way.
    fn adding(
        &self,
        probe: &Probe,
        keys: Option<Vec<AuthorizedKey>>,
        preview: Outcome,
    ) -> Result<Check<Vec<AuthorizedKey>>> {
        let why = match keys {
            None => format!(
                "Failed to add the ssh key. Source file {} is missing",
                self.source.0.as_deref().unwrap_or_default()
            ),
            Some(_) if !self.config.can_write(probe.host(), &self.user)? => {
                "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?".into()
            }
            Some(keys) if keys.iter().all(AuthorizedKey::is_valid) => return Ok(Check::Change(keys, preview)),
            Some(_) => "Invalid public ssh key, most likely has spaces or invalid syntax".into(),
        };
        Ok(Check::Unmet { why, preview })
    }

    fn forecast(&self, file: &AuthorizedKeys, key: &AuthorizedKey) -> String {
        let (name, user) = (&key.key, &self.user);
        match file.presence(key) {
            Presence::Missing => format!("Key {name} for user {user} is set to be added"),
            Presence::Differs => format!("Key {name} for user {user} is set to be updated"),
            Presence::Same => self.report(name, Presence::Same),
        }
    }

    fn report(&self, name: &str, before: Presence) -> String {
        let user = &self.user;
        match before {
            Presence::Missing => format!("The authorized host key {name} for user {user} was added"),
            Presence::Differs => format!("The authorized host key {name} for user {user} was updated"),
            Presence::Same => format!("The authorized host key {name} is already present for user {user}"),
        }
    }

    fn sources(&self) -> Vec<String> {
        self.source.0.iter().cloned().collect()
    }
}

impl State for Present {
    type Plan = Vec<AuthorizedKey>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let common = &self.common;
        let keys = common.keys(probe, std::slice::from_ref(&self.name))?;
        let file = common.config.read(probe.host(), &common.user)?;
        let to_set = keys.iter().flatten().filter(|key| file.presence(key) != Presence::Same);
        let lines: String = to_set.map(|key| format!("Set to {}: {}\n", advice(file.presence(key)), key.key)).collect();
        let comment = match &common.source.0 {
            None => keys.iter().flatten().map(|key| common.forecast(&file, key)).collect(),
            Some(source) if lines.is_empty() => format!("All host keys in file {source} are already present"),
            Some(_) => lines.clone(),
        };
        common.adding(probe, keys, preview(!lines.is_empty(), comment))
    }

    fn apply(&self, keys: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (common, label) = (&self.common, self.common.label(&self.name, &keys));
        let before = common.config.set(cx.host(), &common.user, &keys)?;
        changes.extend(change(before).map(|change| (label.into(), change.into())));
        Ok(common.report(label, before))
    }

    fn sources(&self) -> Vec<String> {
        self.common.sources()
    }
}

impl State for Absent {
    /// `None` if the source is missing.
    type Plan = Option<Vec<AuthorizedKey>>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let common = &self.common;
        if common.source.0.is_none() && self.name.trim().contains('\n') {
            return Err(Error::execution("the name holds more than one line").hint("list the keys under names"));
        }
        let mut keys = common.keys(probe, std::slice::from_ref(&self.name))?;
        let file = common.config.read(probe.host(), &common.user)?;
        // The name may be written in a way that sshd would not read, as `ed25519 KEY me` is.
        let named = file.keys().find(|stored| self.name.split_whitespace().skip(1).any(|word| word == stored.key));
        if let Some(stored) = named.filter(|_| common.source.0.is_none()) {
            keys = Some(vec![stored]);
        }
        let there: Vec<_> = keys.iter().flatten().filter(|key| file.presence(key) != Presence::Missing).collect();
        let comment = match (&common.source.0, there.first()) {
            (None, None) => "Key is already absent".into(),
            (None, Some(only)) => format!("Key {} for user {} is set for removal", only.key, common.user),
            (Some(source), None) => format!("All host keys in file {source} are already absent"),
            (Some(_), Some(_)) => there.iter().map(|key| format!("Set to remove: {}\n", key.key)).collect(),
        };
        let preview = preview(!there.is_empty(), comment);
        Ok(Check::Change(keys, preview))
    }

    fn apply(&self, keys: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let common = &self.common;
        let Some(keys) = keys else {
            // Salt succeeds here, and trees name the key files of users who are long gone.
            log::warn!("No key of {} was removed: {} is missing", common.user, common.sources().concat());
            return Ok(String::new());
        };
        let was_there = common.config.remove(cx.host(), &common.user, &keys)?;
        changes.extend(was_there.then(|| (common.label(&self.name, &keys).into(), "Removed".into())));
        Ok(removal(was_there).into())
    }

    fn sources(&self) -> Vec<String> {
        self.common.sources()
    }
}

fn unwanted(file: &AuthorizedKeys, wanted: &[AuthorizedKey]) -> Vec<String> {
    file.keys().map(|found| found.key).filter(|key| wanted.iter().all(|wanted| wanted.key != *key)).collect()
}

impl State for Manage {
    type Plan = Vec<AuthorizedKey>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let common = &self.common;
        // A template writes `None` for a missing value, and that is valid base64.
        let listed = self.ssh_keys.as_ref().map(|keys| &keys.0).filter(|keys| keys.iter().all(|key| key != "None"));
        let listed =
            listed.ok_or_else(|| Error::execution("'ssh_keys' has no value").hint("write [] to remove every key"))?;
        let (mut keys, file) = (common.keys(probe, listed)?, common.config.read(probe.host(), &common.user)?);
        if let Some(keys) = &mut keys {
            // With `source`, the listed keys are not added, but they stay.
            let is_listed = |key: &str| listed.iter().flat_map(|line| line.split_whitespace()).any(|word| word == key);
            let kept: Vec<_> =
                file.keys().filter(|it| is_listed(&it.key) && keys.iter().all(|other| other.key != it.key)).collect();
            keys.extend(kept);
        }
        let wanted = keys.as_deref().unwrap_or_default();
        let mut lines: Vec<_> =
            unwanted(&file, wanted).iter().map(|key| format!("{key} Key set for removal")).collect();
        let is_pending = !lines.is_empty() || wanted.iter().any(|key| file.presence(key) != Presence::Same);
        lines.extend(wanted.iter().map(|key| common.forecast(&file, key)));
        if keys.as_ref().is_some_and(Vec::is_empty) && !is_pending {
            return Ok(Check::Satisfied(String::new()));
        }
        common.adding(probe, keys, preview(is_pending, lines.join("\n")))
    }

    /// One write does it all, so the user is never left without the keys that replace the old.
    fn apply(&self, keys: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (common, mut made, mut lines) = (&self.common, Map::new(), Vec::new());
        common.config.edit(cx.host(), &common.user, |file| {
            for key in unwanted(file, &keys) {
                file.remove(&key);
                made.insert(key.into(), removal(true).into());
            }
            for key in &keys {
                match change(file.set(key)) {
                    Some(change) => drop(made.insert((&key.key).into(), change.into())),
                    None => lines.push(common.report(&key.key, Presence::Same)),
                }
            }
        })?;
        *changes = made;
        Ok(lines.join("\n"))
    }

    fn extra_keys(&self) -> Map {
        map! { "name" => "" }
    }

    fn sources(&self) -> Vec<String> {
        self.common.sources()
    }
}
