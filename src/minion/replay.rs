//! What has been seen already, so that a recorded publish cannot be played again, even after a restart; and what
//! tells a publish that was missed from a new one.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::clock::{Moment, Readings};
use super::files;
use crate::base::{Error, Map, Result, Value, json, map};
use crate::pki::Crypticle;

const FORMAT: i32 = 1;
/// A master has one publish key at a time, and never returns to an earlier one.
const KEYS_KEPT: usize = 64;
const JIDS_KEPT: usize = 200;
/// How long a job may be on its way from natron's master; a large one, longer by its size at this rate.
const LONGEST_WAY: Duration = Duration::from_secs(300);
const LEAST_BYTES_PER_SECOND: u64 = 16_384;

pub struct Seen {
    file: PathBuf,
    /// The last serial under each master's publish key, by a hash of both, the latest last.
    serials: Map,
    /// The [`Readings`] of each salt-master's clock, by its name.
    clocks: Map,
    /// One job can arrive through several masters.
    jids: VecDeque<String>,
}

impl Seen {
    pub fn load(cache_dir: &Path) -> Self {
        let file = files::folder(cache_dir).join("serials.json");
        let stored = std::fs::read_to_string(&file).ok().map(|text| {
            let stored = json::parse(&text).ok().filter(|stored| stored.get("version") == Some(&FORMAT.into()))?;
            let part = |key| stored.get(key).and_then(Value::as_map).cloned();
            Some((part("serials")?, part("clocks").unwrap_or_default()))
        });
        if stored == Some(None) {
            log::warn!("{} cannot be read, and is started anew", file.display());
        }
        let (serials, clocks) = stored.flatten().unwrap_or_default();
        Self { file, serials, clocks, jids: VecDeque::new() }
    }

    /// For a salt-master's job. Refuses one from before `connection`, and learns the master's time from any other.
    pub fn note_time(&mut self, master: &str, jid: &str, connection: Option<&Moment>, arrival: Moment) -> Result<()> {
        let mut readings = self.clocks.get(master).map(Readings::from_value).unwrap_or_default();
        if connection.is_some_and(|connection| readings.predates(jid, connection, &arrival)) {
            return Err(missed().hint(format!(
                "if the master's clock was set back, stop the minion and remove {}",
                self.file.display()
            )));
        }
        readings.note(jid, arrival);
        self.clocks.insert(master.into(), readings.to_value());
        Ok(())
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

    pub fn save(&self) {
        let stored =
            map! { "version" => FORMAT, "serials" => self.serials.clone(), "clocks" => self.clocks.clone() }.into();
        // A full disk must not keep the job from running that would free it.
        let written = files::replace(&self.file, json::to_string(&stored, &json::Style::default()).as_bytes());
        written.unwrap_or_else(|error| log::warn!("{error}"));
    }

    /// Notes that a job is about to run; `false` if it has before. Only such jobs cost a write.
    pub fn start(&mut self, jid: &str) -> bool {
        self.save();
        if self.jids.iter().any(|seen| seen == jid) {
            return false;
        }
        self.jids.truncate(JIDS_KEPT - 1);
        self.jids.push_front(jid.into());
        true
    }
}

pub fn missed() -> Error {
    Error::protocol("it is a replay: it was published before this minion connected")
}

/// Whether a job of natron's master was held up on its way. `reading` is what that master's clock showed, and when.
pub fn is_overdue(published: u64, bytes: usize, arrival: Instant, (shown, then): (u64, Instant)) -> bool {
    let on_arrival = Duration::from_micros(shown) + arrival.saturating_duration_since(then);
    let on_arrival = on_arrival.saturating_sub(then.saturating_duration_since(arrival));
    let allowed = LONGEST_WAY + Duration::from_secs(bytes as u64 / LEAST_BYTES_PER_SECOND);
    on_arrival.saturating_sub(Duration::from_micros(published)) > allowed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_overdue_by_the_masters_clock_alone() {
        let (start, minute) = (Instant::now(), Duration::from_secs(60));
        let overdue = |published: u64, bytes, minutes| {
            is_overdue(published * 60_000_000, bytes, start + minute * minutes, (0, start))
        };
        assert_eq!([overdue(60, 0, 61), overdue(60, 0, 66), overdue(60, 16 << 20, 66)], [false, true, false]);
    }

    #[test]
    fn a_file_without_readings_keeps_its_serials() {
        let cache = tempfile::tempdir().unwrap();
        files::prepare(cache.path()).unwrap();
        std::fs::write(files::folder(cache.path()).join("serials.json"), r#"{"version": 1, "serials": {"a": 7}}"#)
            .unwrap();
        assert_eq!(Seen::load(cache.path()).serials, map! { "a" => 7 });
    }
}
