//! One known_hosts file: looking a name up, and adding to it.

use std::collections::HashMap;
use std::fs::{DirBuilder, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use indexmap::IndexSet;
use sha2::{Digest, Sha256};

use super::files::read_if_present;
use crate::base::known_hosts::{Line, Marker, Names, are_spelled_out, decode, hash_name};
use crate::base::{Context, Result, ssh_pattern, text};

#[derive(Clone, Debug)]
pub struct Entry {
    pub marker: Marker,
    pub key_type: String,
    /// In SSH's wire format.
    pub key: Vec<u8>,
    pub file: PathBuf,
    pub line: usize,
}

impl Entry {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.display(), self.line)
    }
}

#[derive(Default)]
pub struct KnownHosts {
    path: PathBuf,
    /// By the names that are spelled out.
    by_name: HashMap<String, Vec<Entry>>,
    /// Hashed names and patterns, which have to be tried one by one.
    others: Vec<(Names, Entry)>,
    lines_read: usize,
    bytes_read: u64,
}

impl KnownHosts {
    /// A file that does not exist knows no host.
    pub fn load(path: &Path) -> Result<Self> {
        let mut known = Self { path: path.to_owned(), ..Self::default() };
        known.bytes_read = path.metadata().map_or(0, |file| file.len());
        known.learn(&read_if_present(path)?.unwrap_or_default());
        Ok(known)
    }

    /// `name` is in lower case, and has the form `[host]:port` unless the port is 22.
    pub fn find(&self, name: &str) -> Vec<Entry> {
        let others = self.others.iter().filter(|(names, _)| names.include(name));
        let spelled_out = self.by_name.get(name).into_iter().flatten();
        let mut found: Vec<_> = spelled_out.chain(others.map(|(_, entry)| entry)).cloned().collect();
        found.sort_by_key(|entry| entry.line);
        found.dedup_by_key(|entry| entry.line);
        found
    }

    /// Appends a key, unless another host of this run, or another run, has meanwhile recorded one for that name.
    pub fn record(&mut self, name: &str, key_type: &str, key: &[u8], hashed: bool) -> Result<()> {
        let written = if hashed { hash_name(name)? } else { name.to_owned() };
        let line = format!("{written} {key_type} {}\n", STANDARD.encode(key));
        self.append(name, &line).context(|| format!("cannot record the key of {name} in {}", self.path.display()))
    }

    fn append(&mut self, name: &str, line: &str) -> std::io::Result<()> {
        if let Some(folder) = self.path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.path)?;
        if !file.metadata()?.is_file() {
            return Ok(());
        }
        // Without locks, as on some network file systems, one appending write is still whole.
        let _ = file.lock();
        self.catch_up(&mut file)?;
        if self.find(name).iter().any(|entry| entry.marker == Marker::Plain) {
            return Ok(());
        }
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        let separator = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{separator}{line}").as_bytes())?;
        self.bytes_read += separator.len() as u64;
        // A byte order mark alone was no line until now.
        self.lines_read = self.lines_read.max(separator.len());
        self.catch_up(&mut file)
    }

    fn catch_up(&mut self, file: &mut File) -> std::io::Result<()> {
        let mut added = Vec::new();
        file.seek(SeekFrom::Start(self.bytes_read))?;
        self.bytes_read += file.take(text::MAX_FILE_BYTES).read_to_end(&mut added)? as u64;
        self.learn(&text::lossy(added));
        Ok(())
    }

    fn learn(&mut self, text: &str) {
        for line in text.lines() {
            self.lines_read += 1;
            let Some(Line { marker, names, key_type, key }) = Line::parse(line) else { continue };
            let Some(key) = decode(key) else { continue };
            let entry =
                Entry { marker, key_type: key_type.into(), key, file: self.path.clone(), line: self.lines_read };
            if are_spelled_out(names) {
                for name in names.split(',') {
                    self.by_name.entry(name.to_ascii_lowercase()).or_default().push(entry.clone());
                }
            } else {
                self.others.extend(Names::parse(names).map(|names| (names, entry)));
            }
        }
    }
}

/// As `ssh-keygen -l` shows it.
pub fn fingerprint(key: &[u8]) -> String {
    format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(key)))
}

/// Each host that a file spells out, once, with its port if the entry has one. Hashed names, patterns, authorities and
/// revoked keys name no host.
pub fn plain_hosts(file: &Path) -> Result<Vec<(String, Option<u16>)>> {
    file.metadata().context(|| format!("cannot read {}", file.display()))?;
    let text = read_if_present(file)?.unwrap_or_default();
    let lists =
        text.lines().filter_map(Line::parse).filter(|it| it.marker == Marker::Plain && decode(it.key).is_some());
    let names = lists.flat_map(|line| line.names.split(','));
    let names = names.filter(|name| ssh_pattern::is_literal(name) && !name.is_empty() && !name.starts_with('|'));
    let hosts = names.filter_map(|name| match name.strip_prefix('[').and_then(|name| name.split_once("]:")) {
        Some((host, port)) => Some((host.to_owned(), Some(port.parse().ok()?))),
        None => Some((name.to_owned(), None)),
    });
    Ok(hosts.collect::<IndexSet<_>>().into_iter().collect())
}
