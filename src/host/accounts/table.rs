//! /etc/passwd and its like, edited so that every other byte stays.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::FlockOperation;
use rustix::io::Errno;

use crate::base::{Context, Error, Result};
use crate::host::{Follow, Host, Ownership, Tool};

const LOCK: &str = "/etc/.pwd.lock";

/// The lock of `lckpwdf`, which shadow-utils and PAM take too.
pub struct Lock<'a> {
    host: &'a Host,
    _file: File,
}

impl<'a> Lock<'a> {
    pub fn take(host: &'a Host) -> Result<Self> {
        host.refuse_if_read_only()?;
        let failure = || format!("cannot lock {LOCK}");
        let file = File::options().append(true).create(true).mode(0o600).open(LOCK).context(failure)?;
        // As long as `lckpwdf` waits.
        for _ in 0..300 {
            match rustix::fs::fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::AGAIN | Errno::ACCESS) => host.sleep(Duration::from_millis(50))?,
                taken => return taken.map(|()| Self { host, _file: file }).context(failure),
            }
        }
        Err(Error::execution(format!("another program holds {LOCK}")).hint("try again when it has finished"))
    }

    /// Replaces `/etc/NAME` if `change` changes it. A new one is for root alone.
    pub fn edit(&self, name: &str, change: &mut dyn FnMut(&mut Table)) -> Result<()> {
        let path = Path::new("/etc").join(name);
        let old = self.host.read(&path)?;
        let mut table = Table::parse(old.as_deref().unwrap_or_default());
        let before = table.bytes();
        change(&mut table);
        if table.bytes() == before {
            return Ok(());
        }
        let mode = old.is_none().then_some(if name.ends_with("shadow") { 0o600 } else { 0o644 });
        self.host.write_file(&path, Follow::Trusted, Ownership { mode, ..Ownership::default() }, &table.bytes())?;
        if !name.ends_with("shadow") {
            // It fails if nscd is not installed or not running, and then there is no cache.
            let _ = self.host.perform(Tool::new("nscd").args(["-i", name]));
        }
        Ok(())
    }
}

pub struct Table(Vec<Row>);

pub struct Row(Vec<Vec<u8>>);

impl Row {
    pub fn get(&self, column: usize) -> String {
        self.0.get(column).map(|field| String::from_utf8_lossy(field).into_owned()).unwrap_or_default()
    }

    pub fn set(&mut self, column: usize, text: impl AsRef<[u8]>) {
        self.widen(column + 1);
        self.0[column] = text.as_ref().into();
    }

    pub fn widen(&mut self, columns: usize) {
        self.0.resize(self.0.len().max(columns), Vec::new());
    }

    /// Adds a name to a list between commas, or takes it out. Returns whether it was there.
    pub fn list(&mut self, column: usize, name: &str, is_listed: bool) -> bool {
        let Some(field) = self.0.get_mut(column) else { return false };
        let mut names: Vec<_> = field.split(|byte| *byte == b',').filter(|name| !name.is_empty()).collect();
        let is_it = |listed: &&[u8]| listed.trim_ascii() == name.as_bytes();
        let was_listed = names.iter().any(is_it);
        if was_listed != is_listed {
            names.retain(|listed| !is_it(listed));
            names.extend(is_listed.then_some(name.as_bytes()));
            *field = names.join(&b',');
        }
        was_listed
    }
}

impl Table {
    fn parse(bytes: &[u8]) -> Self {
        let row =
            |line: &[u8]| Row(line.strip_suffix(b"\n").unwrap_or(line).split(|b| *b == b':').map(Vec::from).collect());
        Self(bytes.split_inclusive(|byte| *byte == b'\n').map(row).collect())
    }

    fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|row| row.0.join(&b':').into_iter().chain(*b"\n")).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rows(&mut self) -> impl Iterator<Item = &mut Row> {
        self.0.iter_mut()
    }

    pub fn row(&mut self, name: &str) -> Option<&mut Row> {
        self.rows().find(|row| row.0[0] == name.as_bytes())
    }

    /// Does nothing if there is no such row.
    pub fn set(&mut self, name: &str, column: usize, text: impl AsRef<[u8]>) {
        if let Some(row) = self.row(name) {
            row.set(column, text);
        }
    }

    /// In place of any row of that name, and before those that bring in NIS.
    pub fn insert(&mut self, fields: &[&str]) {
        self.remove(fields[0]);
        let at = self.0.iter().position(|row| matches!(row.0[0].first(), Some(b'+' | b'-'))).unwrap_or(self.0.len());
        self.0.insert(at, Row(fields.iter().map(|field| field.as_bytes().into()).collect()));
    }

    /// Puts whole lines in the place of the rows of that name.
    pub fn replace(&mut self, name: &str, lines: &[u8]) {
        let comes_next = |row: &Row| row.0[0] == name.as_bytes() || matches!(row.0[0].first(), Some(b'+' | b'-'));
        let at = self.0.iter().position(comes_next).unwrap_or(self.0.len());
        self.remove(name);
        self.0.splice(at..at, Self::parse(lines).0);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|row| row.0[0] != name.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn other_rows_keep_their_bytes(mut bytes in prop::collection::vec(prop::sample::select(&b"a:,+\n\r \xff"[..]), 0..40)) {
            bytes.push(b'\n');
            let mut table = Table::parse(&bytes);
            table.insert(&["new", "x", "1", ""]);
            prop_assert!(!table.row("new").unwrap().list(3, "member", true));
            prop_assert_eq!(table.row("new").unwrap().get(3), "member");
            table.remove("new");
            prop_assert_eq!(table.bytes(), bytes);
        }
    }
}
