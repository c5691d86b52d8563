//! The rules by which a key is accepted or rejected without anyone's word.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::config::Settings;
use crate::base::pattern::{Regex, glob_matches};
use crate::base::{Error, Map, Result, text};
use crate::pki;

pub struct Autosign {
    accepts_all: bool,
    sign_file: Option<PathBuf>,
    reject_file: Option<PathBuf>,
    grains_dir: Option<PathBuf>,
    /// A file here admits the id that it is named after, once.
    tickets: PathBuf,
    ticket_lifetime: Duration,
    /// The bits of a mode that make a file untrustworthy.
    unsafe_bits: u32,
}

/// Salt's rule for ids, users and tags: the same text, a glob, or a regular expression for all of it.
pub fn fits(pattern: &str, text: &str) -> bool {
    let may_be_regex = pattern.contains(['.', '*', '+', '?', '[', '(', '|', '\\', '{', '^', '$']);
    let as_regex = || Regex::new(&format!("(?:{pattern})\\Z")).and_then(|regex| regex.matches_start(text)) == Ok(true);
    pattern == text || glob_matches(pattern, text) || (may_be_regex && as_regex())
}

impl Autosign {
    pub fn read(settings: &Settings) -> Result<Self> {
        let path =
            |key| Ok::<_, Error>(settings.rooted_path(key)?.map(|path| std::path::absolute(&path).unwrap_or(path)));
        let minutes: u64 = settings.number("autosign_timeout")?.unwrap_or(120);
        Ok(Self {
            accepts_all: settings.is_on("auto_accept")?,
            sign_file: path("autosign_file")?,
            reject_file: path("autoreject_file")?,
            grains_dir: path("autosign_grains_dir")?,
            tickets: settings.pki_dir().join("minions_autosign"),
            ticket_lifetime: if minutes == 0 { Duration::MAX } else { Duration::from_secs(minutes.saturating_mul(60)) },
            unsafe_bits: if settings.is_on("permissive_pki_access")? { 0o002 } else { 0o022 },
        })
    }

    /// After an error, the key must be left pending.
    pub fn rejects(&self, id: &str) -> Result<bool> {
        self.lists(self.reject_file.as_deref(), |line| fits(line, id))
    }

    pub fn accepts(&self, id: &str, grains: &Map) -> Result<bool> {
        if self.accepts_all || self.lists(self.sign_file.as_deref(), |line| fits(line, id))? || self.takes_ticket(id) {
            return Ok(true);
        }
        for (name, value) in grains {
            let name = name.as_str().filter(|name| pki::check_id(name).is_ok());
            let file = self.grains_dir.as_ref().zip(name).map(|(folder, name)| folder.join(name));
            if self.lists(file.as_deref(), |line| line == value.to_string())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn takes_ticket(&self, id: &str) -> bool {
        let ticket = self.tickets.join(id);
        let Ok(made) = ticket.metadata().and_then(|info| info.modified()) else { return false };
        std::fs::remove_file(ticket).is_ok() && made.elapsed().unwrap_or_default() < self.ticket_lifetime
    }

    fn lists(&self, file: Option<&Path>, admits: impl Fn(&str) -> bool) -> Result<bool> {
        let Some(file) = file else { return Ok(false) };
        match file.metadata() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(false),
            Ok(info) if info.mode() & self.unsafe_bits != 0 => {
                return Err(Error::config(format!("other users can change {}", file.display()))
                    .hint(format!("run: chmod go-w {}", file.display())));
            }
            _ => {}
        }
        Ok(text::read_file(file)?
            .lines()
            .map(str::trim)
            .any(|line| !line.is_empty() && !line.starts_with('#') && admits(line)))
    }
}
