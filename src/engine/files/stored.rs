//! A map that a host keeps between jobs, where Salt keeps it and in Salt's format: MessagePack.

use std::path::PathBuf;

use super::cache::lasting_cache_folder;
use crate::base::{Context, Error, Map, Result, Value, msgpack};
use crate::host::{Host, Observer};

pub struct StoredMap(PathBuf);

impl StoredMap {
    pub fn in_cache(opts: &Map, name: &str) -> Result<Self> {
        Ok(Self(lasting_cache_folder(opts)?.join(name)))
    }

    /// Empty if there is no file.
    pub fn read(&self, host: &Observer) -> Result<Map> {
        let Some(bytes) = host.read(&self.0)?.filter(|bytes| !bytes.is_empty()) else { return Ok(Map::new()) };
        match msgpack::read(&bytes) {
            Ok(Value::Map(map)) => Ok(map),
            _ => Err(Error::execution(format!("{} is damaged", self.0.display())).hint("restore it, or remove it")),
        }
    }

    /// Jobs that edit it at once take turns.
    pub fn edit<T>(&self, host: &Host, change: impl FnOnce(&mut Map) -> T) -> Result<T> {
        host.edit_private(&self.0, || {
            let (mut map, mut bytes) = (self.read(host)?, Vec::new());
            let answer = change(&mut map);
            msgpack::write(&mut bytes, &map.into()).context(|| format!("cannot write {}", self.0.display()))?;
            Ok((bytes, answer))
        })
    }

    pub fn remove(&self, host: &Host) -> Result<()> {
        host.remove(&self.0).map(drop)
    }
}
