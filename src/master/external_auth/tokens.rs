//! Tokens, one file each. A file is named by its token's digest, so reading the folder gives none away.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::base::{Context, Result, Value, json, map, text};

const VERSION: i32 = 1;
const TOKEN_BYTES: usize = 32;

pub struct Tokens {
    folder: PathBuf,
    lifetime: Duration,
}

/// Times are in seconds since 1970.
pub struct Record {
    pub name: String,
    pub eauth: String,
    pub start: f64,
    pub expire: f64,
}

fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

/// `None` also for the format of another release.
fn read(path: &Path) -> Option<Record> {
    let fields = json::parse(&fs::read_to_string(path).ok()?).ok()?;
    let text = |key| fields.get(key)?.as_str().map(String::from);
    let time = |key| if let Some(Value::Float(seconds)) = fields.get(key) { Some(*seconds) } else { None };
    let record = Record { name: text("name")?, eauth: text("eauth")?, start: time("start")?, expire: time("expire")? };
    (fields.get("version")?.as_int() == Some(VERSION)).then_some(record)
}

impl Tokens {
    pub fn new(cache_dir: &Path, lifetime: Duration) -> Self {
        Self { folder: cache_dir.join("api_tokens"), lifetime }
    }

    fn path(&self, token: &str) -> PathBuf {
        self.folder.join(hex::encode(Sha256::digest(token)))
    }

    pub fn issue(&self, name: &str, eauth: &str) -> Result<(String, Record)> {
        let (token, start) = (text::random_hex(TOKEN_BYTES)?, now());
        let expire = start + self.lifetime.as_secs_f64();
        let fields =
            map! { "version" => VERSION, "name" => name, "eauth" => eauth, "start" => start, "expire" => expire };
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(json::to_string(&fields.into(), &json::Style::default()).as_bytes())?;
            file.persist(self.path(&token)).map_err(|failed| failed.error)
        };
        write().context(|| format!("cannot write in {}", self.folder.display()))?;
        Ok((token, Record { name: name.into(), eauth: eauth.into(), start, expire }))
    }

    pub fn find(&self, token: &str) -> Option<Record> {
        read(&self.path(token)).filter(|record| now() < record.expire)
    }

    pub fn revoke(&self, token: &str) -> Result<()> {
        fs::remove_file(self.path(token)).context(|| "cannot remove the token")
    }

    /// Only frees the space: [`Self::find`] looks at the time itself.
    pub fn expire(&self) -> Result<()> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut ended = paths.filter(|path| read(path).is_some_and(|record| record.expire <= now()));
        ended.try_for_each(|path| fs::remove_file(&path).context(|| format!("cannot remove {}", path.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CVE-2021-3144 let an ended token be used once more.
    #[test]
    fn a_token_that_has_ended_is_never_found() {
        let cache = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(cache.path(), Duration::ZERO);
        let token = tokens.issue("ann", "file").unwrap().0;
        assert!(tokens.find(&token).is_none() && tokens.path(&token).exists());
        tokens.expire().unwrap();
        assert!(!tokens.path(&token).exists());
    }

    #[test]
    fn the_store_gives_no_token_away_and_knows_its_format() {
        let cache = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(cache.path(), Duration::from_secs(600));
        let token = tokens.issue("ann", "file").unwrap().0;
        let (path, stored) = (tokens.path(&token), fs::read_to_string(tokens.path(&token)).unwrap());
        assert_eq!(tokens.find(&token).unwrap().name, "ann");
        assert!(!stored.contains(&token) && tokens.find(path.file_name().unwrap().to_str().unwrap()).is_none());
        fs::write(&path, stored.replace("\"version\": 1", "\"version\": 2")).unwrap();
        assert!(tokens.find(&token).is_none());
    }
}
