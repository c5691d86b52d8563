//! A file whose content another module makes, such as a key or a certificate.

use super::content::Content;
use super::managed::{ManagedPlan, conclude};
use super::update::Writing;
use super::{Windows, require_absolute};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, Unsupported, args};
use crate::modules::file::functions::owner::{Mode, Owner};
use crate::modules::file::functions::paths::Name;

args! {
    /// The file of a key or certificate
    pub struct GeneratedFile {
        /// The owner's name or id.
        user: Value = None,
        /// The group's name or id.
        group: Value = None,
        /// Octal digits. That of a private key, or of PKCS#12, is 0400 unless given.
        mode: Mode = None,
        /// If false, a file that is missing stays so.
        create: bool = true,
        /// Make the directories above the file, with its owner.
        makedirs: bool = false,
        /// Their mode.
        dir_mode: Mode = None,
        /// `minion` keeps the old content in `file_backup` below the cache directory.
        backup: Value = None,
        /// A command that gets the path of a copy of the new content. If it fails, the file stays as it is.
        check_cmd: Option<String> = None,
        /// Where that copy goes.
        tmp_dir: Option<Name> = None,
        /// The end of that copy's name.
        tmp_ext: Option<String> = None,
        /// The file's `chattr` letters.
        attrs: Option<String> = None,
        /// If false, replace a link with the file.
        follow_symlinks: Option<bool> = None,
        _selinux: Unsupported = None,
        _windows: Windows,
    }
}

/// A [`GeneratedFile`] with its path, and what it holds.
pub struct Target<'a> {
    file: &'a GeneratedFile,
    name: &'a Name,
    /// As comments call it, such as `private key`.
    noun: &'static str,
    holds_key: bool,
}

/// How the content differs from what it should be.
pub enum Verdict<Keep> {
    /// It is of no use at all.
    Replace,
    /// If these are empty, it is right. The new content may need a part of the old.
    Changes(Map, Keep),
}

pub struct Generation<Keep> {
    /// Empty if only the file's owner or mode is wrong.
    changes: Map,
    kept: Option<Keep>,
    verb: &'static str,
}

impl<'a> Target<'a> {
    pub fn new(file: &'a GeneratedFile, name: &'a Name, noun: &'static str) -> Self {
        Self { file, name, noun, holds_key: noun == "private key" }
    }

    pub fn holding_key(self, holds_key: bool) -> Self {
        Self { holds_key, ..self }
    }

    /// A key cannot be made again.
    fn spare_key(&self, old: &[u8]) -> Result<()> {
        if self.noun == "private key" || memchr::memmem::find(old, b"PRIVATE KEY-----").is_none() {
            return Ok(());
        }
        Err(Error::execution(format!("{} holds a private key, which the {} would replace", self.name, self.noun))
            .hint("give each a file of its own"))
    }

    fn owner(&self, probe: &Probe) -> Owner {
        let usual = self.holds_key.then_some(0o400);
        Owner::new(probe.host(), &self.file.user, &self.file.group, self.file.mode.bits.or(usual))
    }

    fn writing(&self) -> Writing {
        let GeneratedFile { makedirs, dir_mode, backup, check_cmd, tmp_dir, tmp_ext, attrs, follow_symlinks, .. } =
            self.file;
        Writing {
            makedirs: *makedirs,
            dir_mode: *dir_mode,
            backup: backup.clone(),
            show_changes: false,
            new_file_diff: false,
            check_cmd: check_cmd.clone(),
            tmp_dir: tmp_dir.clone(),
            tmp_ext: tmp_ext.clone(),
            attrs: attrs.clone(),
            follow_symlinks: *follow_symlinks,
            encoding: None,
            encoding_errors: String::new(),
        }
    }

    fn is_right(&self) -> String {
        format!("The {} is in the correct state", self.noun)
    }

    /// For content that is known beforehand: as `file.managed`, but never showing it.
    pub fn check_content(&self, probe: &Probe, content: String) -> Result<Check<ManagedPlan>> {
        require_absolute(self.name, "managed")?;
        let update = self.writing().compare(probe, self.name, self.owner(probe), Some(Content::of(content)))?;
        if update.old.is_none() && !self.file.create {
            return Ok(Check::Satisfied(format!("File {} is not present and is not set for creation", self.name)));
        }
        Ok(conclude(probe, self.name, update, None))
    }

    pub fn check<Keep>(
        &self,
        probe: &Probe,
        judge: impl FnOnce(&[u8]) -> Result<Verdict<Keep>>,
    ) -> Result<Check<Generation<Keep>>> {
        require_absolute(self.name, "managed")?;
        let update = self.writing().compare(probe, self.name, self.owner(probe), None)?;
        let (changes, kept) = match &update.old {
            None if !self.file.create => return Ok(Check::Satisfied(self.is_right())),
            None => (map! { "created" => &self.name.0 }, None),
            Some(old) if old.is_symlink() => (map! { "replaced" => &self.name.0 }, None),
            Some(_) => match judge(&probe.host().read(self.name)?.unwrap_or_default())? {
                Verdict::Replace => (map! { "replaced" => &self.name.0 }, None),
                Verdict::Changes(changes, kept) => (changes, Some(kept)),
            },
        };
        if !changes.is_empty() && update.old.as_ref().is_some_and(|old| !old.is_symlink()) {
            self.spare_key(&probe.host().read(self.name)?.unwrap_or_default())?;
        }
        let verb = if kept.is_some() || (self.noun == "private key" && update.old.is_some()) {
            "recreated"
        } else {
            "created"
        };
        let preview = match (changes.is_empty(), update.changes.is_empty()) {
            (true, true) => return Ok(Check::Satisfied(self.is_right())),
            (true, false) => Outcome::pending(self.is_right(), update.changes.clone()),
            _ => Outcome::pending(format!("The {} would have been {verb}", self.noun), changes.clone()),
        };
        Ok(match update.lack(probe) {
            Some(why) => {
                Check::Unmet { why: format!("Could not create file, see file.managed output: {why}"), preview }
            }
            None => Check::Change(Generation { changes, kept, verb }, preview),
        })
    }

    /// `make` gets what differs, and what was kept of the old content.
    pub fn apply<Keep>(
        &self,
        cx: &Ctx,
        Generation { changes: differences, kept, verb }: Generation<Keep>,
        changes: &mut Map,
        make: impl FnOnce(&Map, Option<Keep>) -> Result<Vec<u8>>,
    ) -> Result<String> {
        let content = (!differences.is_empty()).then(|| make(&differences, kept)).transpose()?;
        let comment = content.as_ref().map_or(self.is_right(), |_| format!("The {} has been {verb}", self.noun));
        let (probe, mut of_file) = (Probe::new(cx), Map::new());
        let update = self.writing().compare(&probe, self.name, self.owner(&probe), content.map(Content::of))?;
        let is_new = update.old.as_ref().is_none_or(|old| old.is_symlink());
        update.perform(cx, &mut of_file)?;
        *changes = differences;
        changes.extend(of_file.into_iter().filter(|(key, _)| !is_new && key.as_str() != Some("diff")));
        Ok(comment)
    }
}

/// Those that differ, each with what a report says of it.
pub fn differences<const N: usize>(all: [(&str, Option<Value>); N]) -> Map {
    all.into_iter().filter_map(|(name, change)| Some((name.into(), change?))).collect()
}

/// One of [`differences`].
pub fn when(differs: bool, report: impl Into<Value>) -> Option<Value> {
    differs.then(|| report.into())
}

/// Whether the old content need only be encoded anew.
pub fn are_among(changes: &Map, names: &[&str]) -> bool {
    changes.keys().all(|key| key.as_str().is_some_and(|key| names.contains(&key)))
}
