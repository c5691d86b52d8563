//! Jobs and their returns, in one SQLite file that a master and any number of commands use at once.

pub mod salts;
#[cfg(test)]
mod tests;

use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};

use crate::base::config::Settings;
use crate::base::{Context, Error, ErrorKind, Map, Result, Value, msgpack};
use crate::pki::{self, Owner};

const FORMAT: i32 = 1;
const TABLES: &str = "
    CREATE TABLE jobs (jid TEXT PRIMARY KEY, started INTEGER NOT NULL, origin TEXT NOT NULL, load BLOB NOT NULL);
    CREATE INDEX jobs_by_age ON jobs (started);
    CREATE TABLE returns (jid TEXT NOT NULL, id TEXT NOT NULL, load BLOB NOT NULL, PRIMARY KEY (jid, id));";
/// The value of `auto_vacuum` that gives free pages back.
const SHRINKS_AT_COMMIT: i32 = 1;
/// A file of this name lies beside the database while expired data may still be in its log.
const UNFINISHED: &str = "expiring";
const USUAL_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const READER_TIMEOUT: Duration = Duration::from_secs(1);

/// Who started a job, which decides who may add returns to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Master,
    Ssh,
    /// A minion itself, or another of its masters.
    Elsewhere,
}

impl Origin {
    const NAMED: [(Self, &str); 3] = [(Self::Master, "master"), (Self::Ssh, "ssh"), (Self::Elsewhere, "elsewhere")];

    fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }
}

#[derive(Debug, PartialEq)]
pub struct Job {
    pub jid: String,
    pub origin: Origin,
    /// Salt's fields: `fun`, `arg`, `tgt`, `tgt_type`, `user`, `minions` and perhaps more.
    pub load: Map,
}

pub struct JobCache {
    database: Connection,
    /// `None` with `job_cache: False`: then only memory holds who has returned, and nothing holds what.
    file: Option<PathBuf>,
    /// Zero is for ever.
    pub lifetime: Duration,
}

impl JobCache {
    pub fn is_enabled(settings: &Settings) -> Result<bool> {
        Ok(settings.flag("job_cache")? != Some(false))
    }

    pub fn open(settings: &Settings) -> Result<Self> {
        let hours = settings.get("keep_jobs").map(|hours| hours.seconds()).transpose()?.flatten().map(|n| n * 3600);
        let lifetime = settings.seconds("keep_jobs_seconds")?.or(hours).unwrap_or(USUAL_LIFETIME);
        if Self::is_enabled(settings)? {
            return Self::open_in(&settings.cache_dir().join("natron-jobs"), lifetime);
        }
        let database =
            Connection::open_in_memory().and_then(|database| database.execute_batch(TABLES).map(|()| database));
        Ok(Self { database: database.map_err(|cause| fault(None, &cause))?, file: None, lifetime: USUAL_LIFETIME })
    }

    fn open_in(folder: &Path, lifetime: Duration) -> Result<Self> {
        let file = create_private(folder)?;
        let flags =
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let open = || {
            let mut database = Connection::open_with_flags(&file, flags)?;
            database.busy_timeout(LOCK_TIMEOUT)?;
            let version = match version_of(&database)? {
                0 => lay_out(&mut database, folder)?,
                version => version,
            };
            // A commit then survives a kill without waiting for the disk, and so does closing.
            database.execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8000000",
            )?;
            database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            Ok((database, version))
        };
        let (database, version) = open().map_err(|cause| fault(Some(&file), &cause))?;
        if version != FORMAT {
            return Err(Error::config(format!("{} was written by a newer natron", file.display()))
                .hint("upgrade natron, or move the file's folder away"));
        }
        let cache = Self { database, file: Some(file), lifetime };
        cache.expire().unwrap_or_else(|error| log::warn!("{error}"));
        Ok(cache)
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.database).map_err(|cause| fault(self.file.as_deref(), &cause))
    }

    /// `false`, and no change, if the jid is taken.
    pub fn add_job(&self, jid: &str, origin: Origin, load: Map) -> Result<bool> {
        let row = (jid, jiff::Timestamp::now().as_second(), origin.name(), pack(load)?);
        self.run(|database| {
            Ok(database.prepare_cached("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?)")?.execute(row)? == 1)
        })
    }

    pub fn replace_load(&self, jid: &str, load: Map) -> Result<()> {
        let row = (pack(load)?, jid);
        self.run(|database| database.execute("UPDATE jobs SET load = ? WHERE jid = ?", row).map(drop))
    }

    /// `false`, and no change, if that host has returned already.
    pub fn add_return(&self, jid: &str, id: &str, load: &Value) -> Result<bool> {
        let mut packed = Vec::new();
        let nothing = Map::new().into();
        msgpack::write(&mut packed, if self.file.is_some() { load } else { &nothing })
            .context(|| "cannot encode a return")?;
        let insert = "INSERT OR IGNORE INTO returns VALUES (?, ?, ?)";
        self.run(|database| Ok(database.prepare_cached(insert)?.execute((jid, id, packed))? == 1))
    }

    pub fn job(&self, jid: &str) -> Result<Option<Job>> {
        let select = "SELECT jid, origin, load FROM jobs WHERE jid = ?";
        self.run(|database| database.prepare_cached(select)?.query_row([jid], read_job).optional())?.transpose()
    }

    /// The oldest first.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let select = "SELECT jid, origin, load FROM jobs ORDER BY jid";
        self.run(|database| database.prepare(select)?.query_map([], read_job)?.collect::<Result<Vec<_>, _>>())?
            .into_iter()
            .collect()
    }

    /// By host.
    pub fn returns(&self, jid: &str) -> Result<Map> {
        let select = "SELECT id, load FROM returns WHERE jid = ? ORDER BY id";
        let read = |row: &rusqlite::Row| Ok((row.get::<_, String>(0)?, row.get::<_, Vec<u8>>(1)?));
        let rows: Vec<_> = self.run(|database| database.prepare(select)?.query_map([jid], read)?.collect())?;
        rows.into_iter().map(|(id, packed)| Ok((id.into(), msgpack::read(&packed)?))).collect()
    }

    /// The hosts that have returned.
    pub fn returned(&self, jid: &str) -> Result<Vec<String>> {
        let select = "SELECT id FROM returns WHERE jid = ?";
        self.run(|database| database.prepare_cached(select)?.query_map([jid], |row| row.get(0))?.collect())
    }

    pub fn return_of(&self, jid: &str, id: &str) -> Result<Option<Value>> {
        let (select, read) = ("SELECT load FROM returns WHERE jid = ? AND id = ?", |row: &rusqlite::Row| row.get(0));
        let packed: Option<Vec<u8>> =
            self.run(|it| it.prepare_cached(select)?.query_row([jid, id], read).optional())?;
        packed.map(|packed| msgpack::read(&packed)).transpose()
    }

    /// Removes old jobs from the disk: from the tables, the free pages and the write-ahead log.
    pub fn expire(&self) -> Result<()> {
        if self.lifetime.is_zero() {
            return Ok(());
        }
        let oldest = [jiff::Timestamp::now().as_second().saturating_sub_unsigned(self.lifetime.as_secs())];
        let unfinished = self.file.as_ref().map(|file| file.with_file_name(UNFINISHED));
        self.run(|database| {
            let has_expired = database.prepare_cached("SELECT 1 FROM jobs WHERE started < ?")?.exists(oldest)?;
            let mode: i32 = database.pragma_query_value(None, "auto_vacuum", |row| row.get(0))?;
            let must_rebuild = unfinished.is_some() && mode != SHRINKS_AT_COMMIT;
            if !has_expired && !must_rebuild && !unfinished.as_ref().is_some_and(|mark| mark.exists()) {
                return Ok(());
            }
            // A full disk is no reason to keep old jobs.
            unfinished.iter().for_each(|mark| drop(std::fs::File::create_new(mark)));
            let both = rusqlite::Transaction::new_unchecked(database, TransactionBehavior::Immediate)?;
            both.execute("DELETE FROM returns WHERE jid IN (SELECT jid FROM jobs WHERE started < ?)", oldest)?;
            both.execute("DELETE FROM jobs WHERE started < ?", oldest)?;
            both.commit()?;
            let Some(mark) = &unfinished else { return Ok(()) };
            if must_rebuild {
                database.pragma_update(None, "auto_vacuum", SHRINKS_AT_COMMIT)?;
                database.execute_batch("VACUUM")?;
            }
            // A reader of the old state keeps the log from being emptied. It is then left for the next time.
            database.busy_timeout(READER_TIMEOUT)?;
            let is_busy = database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
            database.busy_timeout(LOCK_TIMEOUT)?;
            if !is_busy? {
                let _ = std::fs::remove_file(mark);
            }
            Ok(())
        })
    }
}

/// When root makes the file, it goes to the user whose cache this is. SQLite gives its side files the same owner and mode.
fn create_private(folder: &Path) -> Result<PathBuf> {
    pki::make_folder(folder, 0o700, Owner::OfFolder)?;
    let create = || -> std::io::Result<PathBuf> {
        let above = folder.parent().unwrap_or(folder).canonicalize()?;
        let folder = above.join(folder.file_name().unwrap_or_default());
        let (file, owner) = (folder.join("jobs.sqlite"), folder.symlink_metadata()?);
        if owner.is_symlink() {
            return Err(std::io::Error::other("it is a link"));
        }
        match std::fs::File::options().write(true).create_new(true).mode(0o600).open(&file) {
            Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {}
            Ok(new) if rustix::process::geteuid().is_root() => fchown(new, Some(owner.uid()), Some(owner.gid()))?,
            created => drop(created?),
        }
        Ok(file)
    };
    create().context(|| format!("cannot use the job cache in {}", folder.display()))
}

fn version_of(database: &Connection) -> rusqlite::Result<i32> {
    database.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn lay_out(database: &mut Connection, folder: &Path) -> rusqlite::Result<i32> {
    // Changing the journal mode does not wait for others, so first users take turns.
    let _turn = std::fs::File::open(folder).inspect(|folder| drop(folder.lock()));
    if version_of(database)? == 0 {
        database.pragma_update(None, "auto_vacuum", SHRINKS_AT_COMMIT)?;
        database.pragma_update(None, "journal_mode", "WAL")?;
        let all = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        all.execute_batch(TABLES)?;
        all.pragma_update(None, "user_version", FORMAT)?;
        all.commit()?;
    }
    version_of(database)
}

fn pack(load: Map) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    msgpack::write(&mut packed, &load.into()).context(|| "cannot encode a job").map(|()| packed)
}

fn read_job(row: &rusqlite::Row) -> rusqlite::Result<Result<Job>> {
    let (jid, origin, packed): (String, String, Vec<u8>) = (row.get(0)?, row.get(1)?, row.get(2)?);
    let origin = Origin::NAMED.iter().find(|(_, name)| *name == origin);
    Ok(match (origin, msgpack::read(&packed)) {
        (Some((origin, _)), Ok(Value::Map(load))) => Ok(Job { jid, origin: *origin, load }),
        _ => Err(Error::config(format!("the job cache's record of {jid} is damaged"))),
    })
}

fn fault(file: Option<&Path>, cause: &rusqlite::Error) -> Error {
    let error = Error::new(
        ErrorKind::Io,
        format!("the job cache {}: {cause}", file.unwrap_or(Path::new("in memory")).display()),
    );
    match cause.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase) => {
            error.hint("move its folder away; a new one is then made")
        }
        _ => error,
    }
}
