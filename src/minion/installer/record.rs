//! The host's record of what bootstrap has made there. A thing is put on record before it is made.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};

use super::disk::{self, Content};
use super::salt_minion::Predecessor;
use super::service::{Manager, Service, run_folder};
use crate::base::yaml::{self, dump};
use crate::base::{Context, Error, ErrorKind, Map, Result, Value, map};
use crate::host::Observer;

const PATH: &str = "/var/lib/natron/bootstrap.yml";
const FORMAT: u32 = 1;
const LOCK_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub roster_id: String,
    pub id: String,
    pub manager: Manager,
    pub program: PathBuf,
    pub config_dir: PathBuf,
    pub pki_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub key_is_adopted: bool,
    /// The grains that were configured before, which the roster's would otherwise hide.
    pub earlier_grains: Map,
    /// How salt-minion ran before it was stopped.
    pub predecessor: Option<Predecessor>,
    /// The minion has signed in at least once.
    pub has_worked: bool,
    /// A change was begun, so the running minion may not be the one that the files describe.
    pub unfinished: bool,
    /// Files, and folders that go with all their content.
    pub made: Vec<PathBuf>,
    /// Files whose earlier content is kept beside them.
    pub replaced: Vec<PathBuf>,
    /// Folders that go if they are empty.
    pub folders: Vec<PathBuf>,
}

impl Record {
    pub fn read() -> Result<Option<Self>> {
        let Some(text) = Observer.read_text(Path::new(PATH))? else { return Ok(None) };
        let value = yaml::load(&text, PATH)?;
        if value.get("version").and_then(Value::as_int).is_some_and(|version: u32| version > FORMAT) {
            return Err(Error::config(format!("{PATH} was written by a newer natron")).hint("use that natron"));
        }
        Self::from_value(&value).map(Some).ok_or_else(|| {
            Error::config(format!("{PATH} is damaged")).hint("delete it, and bootstrap the host again with --adopt")
        })
    }

    pub fn save(&mut self) -> Result<()> {
        self.claim_folders_above(Path::new(PATH));
        let text = dump::to_string(&self.to_value(), &dump::Style::default())?;
        disk::write(Path::new(PATH), &Content { bytes: text.into(), mode: 0o600 })
    }

    /// Removes the record, and the folders that are now empty.
    pub fn erase(mut self) -> Result<()> {
        disk::remove(Path::new(PATH))?;
        self.folders.sort();
        for folder in self.folders.iter().rev() {
            // What others have put there stays, and so does its folder.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    /// Notes a file that is about to be written.
    pub fn claim(&mut self, path: &Path) -> Result<()> {
        if disk::exists(path) && !self.made.iter().chain(&self.replaced).any(|known| known == path) {
            disk::keep_aside(path)?;
            self.replaced.push(path.into());
        }
        self.claim_if_absent(path);
        Ok(())
    }

    /// Notes what the minion will make by itself.
    pub fn claim_if_absent(&mut self, path: &Path) {
        if !disk::exists(path) && !self.made.iter().chain(&self.replaced).any(|known| known == path) {
            self.made.push(path.into());
        }
        self.claim_folders_above(path);
    }

    fn claim_folders_above(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1).take_while(|folder| !disk::exists(folder)) {
            if !self.folders.iter().any(|known| known == folder) {
                self.folders.push(folder.into());
            }
        }
    }

    pub fn service(&self) -> Service {
        Service { manager: self.manager, name: super::service::NAME }
    }

    pub fn key_files(&self) -> [PathBuf; 2] {
        ["minion.pem", "minion.pub"].map(|name| self.pki_dir.join(name))
    }

    fn to_value(&self) -> Value {
        let path = |path: &PathBuf| path.display().to_string();
        let paths = |paths: &[PathBuf]| paths.iter().map(path).collect::<Value>();
        let predecessor = self.predecessor.as_ref().map(|Predecessor { enabled, active, command }| {
            map! { "enabled" => *enabled, "active" => *active, "command" => command.clone() }
        });
        Value::Map(map! {
            "version" => FORMAT, "roster_id" => &self.roster_id, "id" => &self.id, "service" => self.manager.name(),
            "program" => path(&self.program), "config_dir" => path(&self.config_dir),
            "pki_dir" => path(&self.pki_dir), "cachedir" => path(&self.cache_dir),
            "key_is_adopted" => self.key_is_adopted, "earlier_grains" => self.earlier_grains.clone(),
            "salt_minion" => predecessor, "has_worked" => self.has_worked, "unfinished" => self.unfinished,
            "made" => paths(&self.made), "replaced" => paths(&self.replaced), "folders" => paths(&self.folders),
        })
    }

    fn from_value(value: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(String::from);
        let path = |value: &Value| value.as_str().map(PathBuf::from).filter(|path| path.is_absolute());
        let paths = |key| value.get(key)?.as_list()?.iter().map(path).collect::<Option<_>>();
        let flag = |value: &Value, key| value.get(key)?.as_bool();
        let predecessor = match value.get("salt_minion")? {
            Value::Null => None,
            found => Some(Predecessor {
                enabled: flag(found, "enabled")?,
                active: flag(found, "active")?,
                command: found.get("command")?.as_list()?.iter().map(text).collect::<Option<_>>()?,
            }),
        };
        (value.get("version")?.as_int() == Some(FORMAT)).then_some(Self {
            roster_id: text(value.get("roster_id")?)?,
            id: text(value.get("id")?)?,
            manager: Manager::from_name(value.get("service")?.as_str()?)?,
            program: path(value.get("program")?)?,
            config_dir: path(value.get("config_dir")?)?,
            pki_dir: path(value.get("pki_dir")?)?,
            cache_dir: path(value.get("cachedir")?)?,
            key_is_adopted: flag(value, "key_is_adopted")?,
            earlier_grains: value.get("earlier_grains")?.as_map()?.clone(),
            predecessor,
            has_worked: flag(value, "has_worked")?,
            unfinished: flag(value, "unfinished")?,
            made: paths("made")?,
            replaced: paths("replaced")?,
            folders: paths("folders")?,
        })
    }
}

/// Makes runs on one host take turns. It ends with the process.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub fn take() -> Result<Self> {
        let (path, start) = (run_folder().join("natron-bootstrap.lock"), Instant::now());
        let failure = || format!("cannot lock {}", path.display());
        let mut has_said_so = false;
        while start.elapsed() < LOCK_TIMEOUT {
            std::fs::create_dir_all(run_folder()).context(failure)?;
            let file = File::options().append(true).create(true).mode(0o600).open(&path).context(failure)?;
            match flock(&file, FlockOperation::NonBlockingLockExclusive) {
                Err(rustix::io::Errno::WOULDBLOCK) => {}
                locked => {
                    locked.context(failure)?;
                    // The last holder may have removed the file since it was opened.
                    let inode = file.metadata().context(failure)?.ino();
                    if path.metadata().is_ok_and(|named| named.ino() == inode) {
                        return Ok(Self { path, _file: file });
                    }
                }
            }
            if !std::mem::replace(&mut has_said_so, true) {
                log::warn!("waiting for another bootstrap of this host to end");
            }
            Observer.sleep(Duration::from_millis(50))?;
        }
        Err(Error::new(
            ErrorKind::Conflict,
            format!("another bootstrap has held {} for {LOCK_TIMEOUT:?}", path.display()),
        )
        .hint("run this again when it has ended"))
    }

    pub fn remove(self) -> Result<()> {
        disk::remove(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, any_value, seeded};

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_record_survives_a_round_trip(text in any_text(), flags: [bool; 6], other in any_value()) {
            let path = PathBuf::from(format!("/{text}"));
            let record = Record {
                roster_id: "007".into(),
                id: text.clone(),
                manager: Manager::OpenRc,
                program: "/program".into(),
                config_dir: path.clone(),
                pki_dir: "/pki".into(),
                cache_dir: "/cache".into(),
                key_is_adopted: flags[0],
                earlier_grains: map! { "on" => &text },
                predecessor: flags[1].then(|| Predecessor { enabled: flags[2], active: flags[3], command: vec![text] }),
                has_worked: flags[4],
                unfinished: flags[5],
                made: vec![path],
                replaced: vec!["/replaced".into()],
                folders: Vec::new(),
            };
            let saved = dump::to_string(&record.to_value(), &dump::Style::default()).unwrap();
            prop_assert_eq!(Record::from_value(&yaml::load(&saved, "record").unwrap()), Some(record));
            prop_assert_eq!(Record::from_value(&other), None);
        }
    }
}
