//! Remembers the grains of hosts that did not match, so that the next run need not log in to ask again.
//!
//! The cache only ever rules a host out. One that gets a job has just been asked, and its entry is dropped, since
//! the job may change its grains.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::store;
use crate::base::{Map, Value, map};
use crate::roster::Host;

pub struct GrainCache {
    folder: PathBuf,
    lifetime: Duration,
}

impl GrainCache {
    pub fn new(cache_dir: &Path, lifetime: Duration) -> Self {
        Self { folder: cache_dir.join("natron/grains"), lifetime }
    }

    /// The host's grains, if all of `names` were asked for recently.
    pub fn recall(&self, host: &Host, names: &[String]) -> Option<Map> {
        let path = self.path(host);
        let age = path.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let entry = store::read(&path).ok()??;
        let asked = entry.get("asked")?.as_list()?;
        let covers = names.iter().all(|name| asked.contains(&name.into()));
        entry.get("grains").and_then(Value::as_map).filter(|_| covers && age < self.lifetime).cloned()
    }

    pub fn remember(&self, host: &Host, names: &[String], grains: Map) {
        if self.lifetime.is_zero() {
            return;
        }
        let entry = map! { "asked" => names.iter().collect::<Value>(), "grains" => grains };
        if let Err(error) = store::write(&self.path(host), entry.into()) {
            log::info!("{}: its grains are not cached: {error}", host.id);
        }
    }

    pub fn forget(&self, host: &Host) {
        // Usually there is nothing to remove.
        let _ = std::fs::remove_file(self.path(host));
    }

    /// An edited roster entry may be another machine, or give it other grains.
    fn path(&self, host: &Host) -> PathBuf {
        let login = &host.login;
        let entry = (
            &host.id,
            &login.host,
            login.port,
            &login.user,
            &login.options,
            host.sudo,
            &host.grains,
            &host.minion_opts,
        );
        store::path_for(&self.folder, &format!("{entry:?}"))
    }
}
