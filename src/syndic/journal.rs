//! Which master sent each job, and whose returns it has taken. With it, a restart of either master or of the syndic
//! loses no return, and sends none twice.
//!
//! A job's file starts with a line of the format's version and the master's name. Each further line is a minion's id.
//! A job for a list has a second file, named for the list.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::{Context, Result, Value};
use crate::pki::{self, HashType, Owner};

const FORMAT: &str = "1 ";
/// A return that comes later goes to every master, once.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Journal {
    folder: PathBuf,
    /// By jid.
    pub masters: HashMap<String, String>,
}

impl Journal {
    pub fn open(cache_dir: &Path) -> Result<Self> {
        let folder = cache_dir.join("jobs");
        pki::make_folder(&folder, 0o700, Owner::Caller)?;
        let read = |entry: fs::DirEntry| {
            let first = BufReader::new(File::open(entry.path()).ok()?).lines().next()?.ok()?;
            Some((entry.file_name().into_string().ok()?, first.strip_prefix(FORMAT)?.to_owned()))
        };
        let entries = fs::read_dir(&folder).context(|| format!("cannot read {}", folder.display()))?;
        let mut journal = Self { masters: entries.flatten().filter_map(read).collect(), folder };
        journal.expire();
        Ok(journal)
    }

    /// `false` if the job has been here before. Salt's `salt -b` sends each batch as a list, all under one jid.
    pub fn begin(&mut self, jid: &str, listed: Option<&[Value]>, master: &str) -> bool {
        let is_new = self.create(jid, master);
        let Some(ids) = listed else { return is_new };
        let digest = hex::encode(HashType::default().digest(Value::from(ids.to_vec()).to_string().as_bytes()));
        self.masters.get(jid).is_some_and(|first| first == master)
            && self.create(&format!("{jid}-{digest:.32}"), master)
    }

    /// A full disk does not stop a job.
    fn create(&mut self, jid: &str, master: &str) -> bool {
        let path = self.folder.join(jid);
        match File::create_new(&path).and_then(|mut file| file.write_all(format!("{FORMAT}{master}\n").as_bytes())) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return false,
            Err(cause) => log::error!("cannot write {}: {cause}", path.display()),
            Ok(()) => {}
        }
        self.masters.insert(jid.into(), master.into()).is_none()
    }

    pub fn note_delivered<'a>(&self, jid: &str, ids: impl Iterator<Item = &'a String>) {
        let (path, lines): (_, String) = (self.folder.join(jid), ids.flat_map(|id| [id, "\n"]).collect());
        if self.masters.contains_key(jid)
            && let Err(cause) =
                File::options().append(true).open(&path).and_then(|mut it| it.write_all(lines.as_bytes()))
        {
            log::error!("cannot write {}: {cause}", path.display());
        }
    }

    pub fn delivered(&self, jid: &str) -> HashSet<String> {
        fs::read_to_string(self.folder.join(jid)).unwrap_or_default().lines().skip(1).map(Into::into).collect()
    }

    pub fn expire(&mut self) {
        self.masters.retain(|jid, _| {
            let path = self.folder.join(jid);
            let written = path.metadata().and_then(|info| info.modified());
            let is_recent = written.is_ok_and(|time| !time.elapsed().is_ok_and(|age| age > LIFETIME));
            if !is_recent {
                let _ = fs::remove_file(path);
            }
            is_recent
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::testing::seeded(32))]

        #[test]
        fn it_outlasts_a_restart(master in "[a-z:.0-9 ]{1,20}", ids in prop::collection::hash_set("[a-zé0-9 .]{1,9}", 0..5)) {
            let folder = tempfile::tempdir().unwrap();
            let mut journal = Journal::open(folder.path()).unwrap();
            prop_assert!(journal.begin("7", Some(&["a".into()]), &master));
            journal.note_delivered("7", ids.iter());
            let mut journal = Journal::open(folder.path()).unwrap();
            prop_assert!(!journal.begin("7", None, &master) && !journal.begin("7", Some(&["a".into()]), &master));
            prop_assert!(!journal.begin("7", Some(&["b".into()]), "Other") && journal.begin("7", Some(&["b".into()]), &master));
            prop_assert_eq!((&journal.masters["7"], journal.delivered("7")), (&master, ids));
        }
    }
}
