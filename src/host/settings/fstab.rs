//! /etc/fstab.

use std::fmt::{self, Display, Write};

use super::{TextFile, joined, unescape};
use crate::host::{Host, Observer};
use crate::value::{Error, Result, Sorting};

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

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let starts_escape = c == '\\' && text[at + 1..].starts_with(|next: char| next.is_ascii_digit());
        if c.is_ascii_control() || c == ' ' || starts_escape || (c, at) == ('#', 0) {
            let _ = write!(escaped, "\\{:03o}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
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
        options.arrange();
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

    /// Puts the entry in place of those that agree with it in the fields `match_on`, or else at the end.
    pub fn set(&mut self, entry: &Entry, match_on: &[String], keep_existing: bool) -> Result<Effect> {
        if !self.file.exists {
            return Err(Error::execution(format!("Bad config file \"{}\"", self.file.path.display())));
        }
        if [&entry.device, &entry.name, &entry.fstype, &entry.options.concat()].iter().any(|field| field.is_empty()) {
            return Err(Error::execution("An fstab entry needs a device, a mount point, a type and options"));
        }
        let by_name = !entry.is_known_by_device();
        let index = |key: &String| {
            let key = if key != "auto" { key } else { FIELDS[usize::from(by_name)] };
            FIELDS.iter().position(|field| *field == key).ok_or_else(|| {
                Error::execution(format!("Unrecognized keys in match_on: \"{key}\""))
                    .hint(format!("choose from {}", FIELDS.join(", ")))
            })
        };
        let mut keys = match_on.iter().map(index).collect::<Result<Vec<_>>>()?;
        if keys.is_empty() {
            return Err(Error::execution("match_on names no field, so it would match every entry"));
        }
        // Where a disk has several entries already, this one must not take the place of the others.
        if match_on == ["auto"] && self.entries().any(|old| old.is(&entry.name, Some(&entry.device))) {
            keys = vec![0, 1];
        }
        let (wanted, mut effect) = (entry.fields(), Effect::New);
        for line in &mut self.lines {
            match Entry::parse(line).map(|old| old.fields()).filter(|old| keys.iter().all(|at| old[*at] == wanted[*at]))
            {
                Some(old) if old != wanted && !keep_existing => (*line, effect) = (entry.to_string(), Effect::Changed),
                Some(_) if effect == Effect::New => effect = Effect::Present,
                _ => {}
            }
        }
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
    use crate::value::testing::{any_text, seeded};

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
