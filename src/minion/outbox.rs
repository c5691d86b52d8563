//! Returns that no master has taken yet: one file each, named by the job's id.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::files;
use crate::base::{Context, Error, Map, Result, Value, map, msgpack};

const FORMAT: i32 = 1;
pub const MAX_RETURNS: usize = 1000;
const MAX_BYTES: u64 = 512 << 20;
/// A file that is still unfinished after this long has lost its writer.
const LONGEST_WRITE: Duration = Duration::from_secs(60 * 60);

/// A return in the form in which it is kept.
pub fn encode(master: &str, load: Map) -> Result<Vec<u8>> {
    let (kept, mut bytes) = (map! { "version" => FORMAT, "master" => master, "load" => load }, Vec::new());
    msgpack::write(&mut bytes, &kept.into()).context(|| "cannot encode the return").map(|()| bytes)
}

/// The master that sent the job, and the load of `_return`.
pub fn decode(bytes: &[u8]) -> Result<(String, Map)> {
    if let Value::Map(mut kept) = msgpack::read(bytes)?
        && kept.get("version") == Some(&FORMAT.into())
        && let (Some(Value::Str(master)), Some(Value::Map(load))) =
            (kept.swap_remove("master"), kept.swap_remove("load"))
    {
        return Ok((master, load));
    }
    Err(Error::config(format!("not a return of version {FORMAT}")))
}

/// Past the limits, the oldest returns make way.
pub fn store(cache_dir: &Path, jid: &str, encoded: &[u8]) -> Result<()> {
    let write = || files::replace(&files::outbox(cache_dir).join(jid), encoded);
    // The job may have cleared the cache.
    write().or_else(|_| files::prepare(cache_dir).and_then(|()| write()))?;
    let (mut count, mut bytes) = (1, encoded.len() as u64);
    for (other, size) in list(cache_dir).into_iter().rev().filter(|(other, _)| other != jid) {
        (count, bytes) = (count + 1, bytes + size);
        if (count > MAX_RETURNS || bytes > MAX_BYTES) && fs::remove_file(files::outbox(cache_dir).join(&other)).is_ok()
        {
            let limit = MAX_BYTES >> 20;
            log::error!(
                "Dropped the return of job {other}: more than {MAX_RETURNS} returns or {limit} MiB are waiting"
            );
        }
    }
    Ok(())
}

/// Each job's id and the size of its return, the oldest first.
pub fn list(cache_dir: &Path) -> Vec<(String, u64)> {
    let mut found: Vec<(SystemTime, String, u64)> = Vec::new();
    for entry in fs::read_dir(files::outbox(cache_dir)).into_iter().flatten().flatten() {
        let (Ok(name), Ok(info)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
        let modified = info.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        if !name.starts_with('.') {
            found.push((modified, name, info.len()));
        } else if modified.elapsed().is_ok_and(|age| age > LONGEST_WRITE) {
            let _ = fs::remove_file(entry.path());
        }
    }
    found.sort();
    found.into_iter().map(|(_, jid, size)| (jid, size)).collect()
}

/// Makes a return outlast a power cut. Most are delivered too soon for that to be worth the wait.
pub fn make_durable(file: &Path) {
    for path in [file].into_iter().chain(file.parent()) {
        let _ = File::open(path).and_then(|file| file.sync_all());
    }
}
