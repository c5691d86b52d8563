//! Salt's own job cache, a folder for each job. Salt's commands read it themselves, so their jobs are written there too.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::config::Settings;
use crate::base::{Context, Map, Result, Value};
use crate::pki::HashType;
use crate::transport::serve;

const LOAD: &str = ".load.p";

pub struct SaltsCache {
    folder: PathBuf,
    hash: HashType,
    keeps_returns: bool,
}

impl SaltsCache {
    pub fn new(settings: &Settings) -> Result<Self> {
        let hash = settings.text("hash_type")?.map(|name| HashType::from_name(&name)).transpose()?.unwrap_or_default();
        Ok(Self {
            folder: settings.cache_dir().join("jobs"),
            hash,
            keeps_returns: super::JobCache::is_enabled(settings)?,
        })
    }

    fn folder_of(&self, jid: &str) -> PathBuf {
        let digest = hex::encode(self.hash.digest(jid.as_bytes()));
        self.folder.join(&digest[..2]).join(&digest[2..])
    }

    pub fn has(&self, jid: &str) -> bool {
        self.folder_of(jid).join(LOAD).exists()
    }

    pub fn add_job(&self, jid: &str, load: Map) -> Result<()> {
        let folder = self.folder_of(jid);
        write(&folder, "jid", jid.as_bytes())?;
        write(&folder, LOAD, &serve::bare(load))
    }

    pub fn add_minions(&self, jid: &str, ids: Value) -> Result<()> {
        write(&self.folder_of(jid), ".minions.p", &serve::bare(ids))
    }

    pub fn add_return(&self, jid: &str, id: &str, result: &Value) -> Result<()> {
        if self.keeps_returns {
            write(&self.folder_of(jid).join(id), "return.p", &serve::bare(result.clone()))
        } else {
            Ok(())
        }
    }

    pub fn remove(&self, jid: &str) {
        let _ = fs::remove_dir_all(self.folder_of(jid));
    }

    /// As salt-master would. Zero is for ever.
    pub fn expire(&self, lifetime: Duration) {
        let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for job in inside(self.folder.clone()).filter(|_| !lifetime.is_zero()).flat_map(inside) {
            let made = job.join("jid").metadata().and_then(|info| info.modified());
            if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > lifetime)) {
                let _ = fs::remove_dir_all(job);
            }
        }
    }
}

/// In one step, and privately.
fn write(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(content)?;
        Ok(new.persist(folder.join(name)).map(drop)?)
    };
    write().context(|| format!("cannot write {}", folder.join(name).display()))
}
