//! `cache.store` and its kin: values of the user's own, in the files where Salt's `localfs` cache has them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{Entry, Run, Runner};
use crate::base::{Context, Error, Map, Result, Value, msgpack};
use crate::engine::{Unsupported, args};
use crate::master::{audit, minion_data};

pub(super) const RUNNERS: &[Entry] =
    &[Entry::of::<Store>(), Entry::of::<List>(), Entry::of::<Fetch>(), Entry::of::<Flush>()];

const SUFFIX: &str = ".p";

args! {
    struct Bank {
        /// A folder below `cachedir`.
        bank: String,
    }

    /// Keep a value.
    struct Store as "cache.store" {
        place: Bank,
        /// Its name.
        key: String,
        /// The value.
        data: Value,
        _cachedir: Unsupported = None,
    }

    /// List a bank's keys, and the banks below it.
    struct List as "cache.list" { place: Bank, _cachedir: Unsupported = None }

    /// Return a value; `{}` if there is none.
    struct Fetch as "cache.fetch" {
        place: Bank,
        /// Its name.
        key: String,
        _cachedir: Unsupported = None,
    }

    /// Delete a value, and say whether there was one.
    struct Flush as "cache.flush" {
        place: Bank,
        /// Its name. Without it, all of the bank's values go.
        key: Option<String> = None,
        _cachedir: Unsupported = None,
    }
}

fn below(folder: &Path, name: &str) -> Result<PathBuf> {
    if name.is_empty() || !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::invocation(format!("'{name}' names nothing inside the cache")));
    }
    Ok(folder.join(name))
}

impl Bank {
    fn folder(&self, run: &Run) -> Result<PathBuf> {
        below(run.settings.cache_dir(), &self.bank)
    }

    fn file(&self, key: &str, run: &Run) -> Result<PathBuf> {
        below(&self.folder(run)?, &format!("{key}{SUFFIX}"))
    }
}

fn entries(folder: &Path) -> Result<Vec<fs::DirEntry>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    fs::read_dir(folder).and_then(Iterator::collect).context(|| format!("cannot read {}", folder.display()))
}

/// Other files, such as the job cache, are no values and stay. Returns whether any went.
fn remove_values(path: &Path) -> Result<bool> {
    let Ok(info) = path.symlink_metadata() else { return Ok(false) };
    if info.is_dir() {
        let any = entries(path)?.iter().try_fold(false, |any, it| remove_values(&it.path()).map(|went| any | went))?;
        return Ok(fs::remove_dir(path).is_ok() || any);
    }
    if !path.to_string_lossy().ends_with(SUFFIX) {
        return Ok(false);
    }
    fs::remove_file(path).context(|| format!("cannot remove {}", path.display())).map(|()| true)
}

impl Runner for Store {
    fn run(self, run: &mut Run) -> Result<Value> {
        audit::refuse_if_read_only(&run.settings, "a change to the cache")?;
        minion_data::replace(&self.place.file(&self.key, run)?, self.data).map(|()| Value::Null)
    }
}

impl Runner for List {
    fn run(self, run: &mut Run) -> Result<Value> {
        let names = entries(&self.place.folder(run)?)?.into_iter().map(|it| it.file_name().display().to_string());
        let mut keys: Vec<_> = names.map(|name| name.strip_suffix(SUFFIX).unwrap_or(&name).to_owned()).collect();
        keys.sort();
        Ok(keys.into())
    }
}

impl Runner for Fetch {
    fn run(self, run: &mut Run) -> Result<Value> {
        let file = self.place.file(&self.key, run)?;
        if !file.exists() {
            return Ok(Map::new().into());
        }
        let bytes = fs::read(&file).context(|| format!("cannot read {}", file.display()))?;
        msgpack::read(&bytes).map_err(|error| error.at(file.display()))
    }
}

impl Runner for Flush {
    fn run(self, run: &mut Run) -> Result<Value> {
        audit::refuse_if_read_only(&run.settings, "a change to the cache")?;
        let path = self.key.map_or_else(|| self.place.folder(run), |key| self.place.file(&key, run))?;
        remove_values(&path).map(Into::into)
    }
}
