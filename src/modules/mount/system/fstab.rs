//! /etc/fstab.

use std::fmt::{self, Display};

use super::mounts::lines_mentioning;
use crate::base::{Error, Result};
use crate::host::lines::{escape, joined, unescape};
use crate::host::{Host, Observer, TextFile};

const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];
const DISK_PREFIXES: [&str; 5] = ["/dev/", "UUID=", "LABEL=", "PARTUUID=", "PARTLABEL="];

/// A line's fields, with their escapes undone.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub device: String,
    pub name: String,
    pub fstype: String,
    pub options: Vec<String>,
    pub dump: String,
    pub pass: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Present,
    New,
    Changed,
}

/// A path or option as a user gives it: they may have escaped its spaces already.
pub fn plain(text: &str) -> String {
    text.replace("\\040", " ").replace("\\ ", " ")
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace().take_while(|word| !word.starts_with('#')).map(unescape);
        let (device, name, fstype) = (words.next()?, words.next()?, words.next()?);
        let options = words.next().as_deref().unwrap_or("defaults").split(',').map(Into::into).collect();
        let [dump, pass] = [words.next(), words.next()].map(|number| number.unwrap_or("0".into()));
        Some(Self { device, name, fstype, options, dump, pass })
    }

    /// In the order of [`FIELDS`], fit to be compared.
    fn fields(&self) -> [String; 6] {
        let mut options = self.options.clone();
        options.sort();
        let name = self.name.trim_end_matches('/').to_owned();
        [self.device.clone(), name, self.fstype.clone(), options.join(","), self.dump.clone(), self.pass.clone()]
    }

    /// Whether its device is mounted in one place only. A share, an overlay or a bind mount may be in many.
    fn is_known_by_device(&self) -> bool {
        let is_part =
            |option: &String| matches!(option.split('=').next(), Some("bind" | "rbind" | "subvol" | "subvolid"));
        let is_disk = DISK_PREFIXES.iter().any(|prefix| self.device.starts_with(prefix));
        self.fstype == "swap"
            || (is_disk && !matches!(&*self.fstype, "btrfs" | "none") && !self.options.iter().any(is_part))
    }

    fn is_bind(&self) -> bool {
        self.options.iter().any(|option| matches!(&**option, "bind" | "rbind"))
    }

    /// A mount point has one entry, and perhaps another that binds it onto itself.
    /// A disk may move, but not from where it is in use.
    fn supersedes(&self, old: &Self) -> bool {
        if self.fstype == "swap" || old.fstype == "swap" {
            return self.device == old.device;
        }
        if old.is(&self.name, None) {
            return self.is_bind() == old.is_bind() || [self, old].iter().all(|it| !it.is(&it.device, None));
        }
        let is_in_use = || old.name == "/" || super::mounts::at(&Observer, &old.name).is_ok_and(|it| it.is_some());
        self.is_known_by_device() && self.device == old.device && !is_in_use()
    }

    pub fn is(&self, name: &str, device: Option<&str>) -> bool {
        self.name.trim_end_matches('/') == name.trim_end_matches('/') && device.is_none_or(|it| it == self.device)
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [device, name, fstype, options] =
            [&self.device, &self.name, &self.fstype, &self.options.join(",")].map(|field| escape(field));
        write!(f, "{device}\t\t{name}\t{fstype}\t{options}\t{} {}", self.dump, self.pass)
    }
}

pub struct Fstab {
    file: TextFile,
    lines: Vec<String>,
}

impl Fstab {
    pub fn open(host: &Observer, path: &str) -> Result<Self> {
        TextFile::open(host, path).map(|file| Self { lines: file.text.lines().map(Into::into).collect(), file })
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.lines.iter().filter_map(|line| Entry::parse(line))
    }

    /// The entries for a mount point and a device.
    pub fn entries_for(&self, Entry { name, device, .. }: &Entry) -> impl Iterator<Item = Entry> {
        let lines = self.lines.iter().flat_map(|line| lines_mentioning(line, name.trim_end_matches('/')));
        lines.filter_map(Entry::parse).filter(|old| old.is(name, Some(device)))
    }

    /// Puts the entry in place of those that agree with it in the fields `match_on`, or else at the end.
    pub fn set(&mut self, entry: &Entry, match_on: &[String], keep_existing: bool) -> Result<Effect> {
        if !self.file.exists {
            return Err(Error::execution(format!("Bad config file \"{}\"", self.file.path.display())));
        }
        if [&entry.device, &entry.name, &entry.fstype, &entry.options.concat()].iter().any(|field| field.is_empty()) {
            return Err(Error::execution("An fstab entry needs a device, a mount point, a type and options"));
        }
        let index = |key: &String| {
            FIELDS.iter().position(|field| field == key).ok_or_else(|| {
                Error::execution(format!("Unrecognized keys in match_on: \"{key}\""))
                    .hint(format!("choose from {}", FIELDS.join(", ")))
            })
        };
        let is_auto = match_on == ["auto"];
        let keys = match_on.iter().filter(|_| !is_auto).map(index).collect::<Result<Vec<_>>>()?;
        if match_on.is_empty() {
            return Err(Error::execution("match_on names no field, so it would match every entry"));
        }
        let (wanted, mut effect, mut is_placed) = (entry.fields(), Effect::New, false);
        let listed: Vec<_> = self.entries_for(entry).collect();
        let is_listed = !listed.is_empty();
        if is_auto && is_listed && listed.iter().all(|old| old.fields() == wanted) {
            return Ok(Effect::Present);
        }
        self.lines.retain_mut(|line| {
            let is_meant = |old: &Entry| match is_auto {
                // Where a disk or a place has several entries already, this one must not replace the others.
                true if is_listed => old.is(&entry.name, Some(&entry.device)),
                true => entry.supersedes(old),
                false => keys.iter().all(|at| old.fields()[*at] == wanted[*at]),
            };
            let Some(old) = Entry::parse(line).filter(is_meant) else { return true };
            if old.fields() == wanted || keep_existing {
                effect = if effect == Effect::New { Effect::Present } else { effect };
                return true;
            }
            (*line, effect) = (entry.to_string(), Effect::Changed);
            !std::mem::replace(&mut is_placed, true)
        });
        self.lines.extend((effect == Effect::New).then(|| entry.to_string()));
        Ok(effect)
    }

    /// Whether there was such an entry.
    pub fn remove(&mut self, name: &str, device: Option<&str>) -> bool {
        self.lines.extract_if(.., |line| Entry::parse(line).is_some_and(|entry| entry.is(name, device))).count() > 0
    }

    pub fn save(&self, host: &Host) -> Result<()> {
        if self.file.text.lines().eq(&self.lines) { Ok(()) } else { self.file.save(host, &joined(&self.lines)) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_text_stays_in_its_field(device in any_text(), name in any_text()) {
            prop_assume!(!device.is_empty() && !name.is_empty());
            let entry = Entry { device, name, ..Entry::parse("a b ext4 ro,noexec 0 2").unwrap() };
            prop_assert_eq!(entry.to_string().lines().count(), 1);
            prop_assert_eq!(Entry::parse(&entry.to_string()), Some(entry));
        }
    }
}
