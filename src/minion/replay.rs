//! What has been seen already, so that a recorded publish cannot be played again, even after a restart.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::files;
use crate::pki::Crypticle;
use crate::value::{Error, Map, Result, Value, json, map};

const FORMAT: i32 = 1;
/// A master has one publish key at a time, and never returns to an earlier one.
const KEYS_KEPT: usize = 64;
const JIDS_KEPT: usize = 200;

pub struct Seen {
    file: PathBuf,
    /// The last serial under each master's publish key, by a hash of both, the latest last.
    serials: Map,
    /// One job can arrive through several masters.
    jids: VecDeque<String>,
}

impl Seen {
    pub fn load(cache_dir: &Path) -> Self {
        let file = files::folder(cache_dir).join("serials.json");
        let stored = std::fs::read_to_string(&file).ok().map(|text| {
            let stored = json::parse(&text).ok().filter(|stored| stored.get("version") == Some(&FORMAT.into()))?;
            stored.get("serials").and_then(Value::as_map).cloned()
        });
        if stored == Some(None) {
            log::warn!("{} cannot be read, and is started anew", file.display());
        }
        Self { file, serials: stored.flatten().unwrap_or_default(), jids: VecDeque::new() }
    }

    /// Refuses a serial that is not above the last one.
    pub fn advance(&mut self, master: &str, publish_key: &Crypticle, serial: u64) -> Result<()> {
        let digest = Sha256::new().chain_update(publish_key.key_string()).chain_update(master).finalize();
        let name = Value::from(hex::encode(&digest[..16]));
        if let Some(last) = self.serials.get(&name).and_then(Value::as_int::<u64>).filter(|last| serial <= *last) {
            return Err(Error::protocol(format!("it is a replay: its serial {serial} is not above {last}")));
        }
        self.serials.shift_remove(&name);
        self.serials.insert(name, serial.into());
        let surplus = self.serials.len().saturating_sub(KEYS_KEPT);
        self.serials.drain(..surplus);
        Ok(())
    }

    /// Notes that a job is about to run; `false` if it has before. Only such jobs cost a write.
    pub fn start(&mut self, jid: &str) -> bool {
        let stored = map! { "version" => FORMAT, "serials" => self.serials.clone() }.into();
        // A full disk must not keep the job from running that would free it.
        let written = files::replace(&self.file, json::to_string(&stored, &json::Style::default()).as_bytes());
        written.unwrap_or_else(|error| log::warn!("{error}"));
        if self.jids.iter().any(|seen| seen == jid) {
            return false;
        }
        self.jids.truncate(JIDS_KEPT - 1);
        self.jids.push_front(jid.into());
        true
    }
}
