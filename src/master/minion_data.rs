//! Each minion's grains, pillar and mine, in Salt's own files: either master finds what the other has left.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::lock;
use crate::base::config::Settings;
use crate::base::{Context, Error, Map, Result, Value, map, msgpack};
use crate::pki::{self, KeyStore, Owner};

const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Bank {
    Grains,
    Pillar,
    Mine,
}

impl Bank {
    fn name(self) -> &'static str {
        ["grains", "pillar", "mine"][self as usize]
    }
}

/// Every `id` here has passed [`pki::check_id`].
pub struct MinionData {
    folder: PathBuf,
    writes_as_3008: bool,
    keeps_data: bool,
    keeps_mine: bool,
    /// The pillars whose files have masks, whole and packed. Targets may name their secrets.
    unmasked: Mutex<HashMap<String, Vec<u8>>>,
}

impl MinionData {
    pub fn open(settings: &Settings) -> Result<Self> {
        let keeps_data = settings.flag("minion_data_cache")? != Some(false);
        let store = KeyStore::open(settings.pki_dir());
        Ok(Self {
            folder: settings.cache_dir().into(),
            writes_as_3008: store.has_3008_layout(),
            keeps_data,
            unmasked: Mutex::default(),
            keeps_mine: keeps_data || settings.is_on("enforce_mine_cache")?,
        })
    }

    fn file_of_3008(&self, bank: Bank, id: &str) -> PathBuf {
        self.folder.join(bank.name()).join(format!("{id}.p"))
    }

    fn file_of_3006(&self, bank: Bank, id: &str) -> PathBuf {
        self.folder.join("minions").join(id).join(if bank == Bank::Mine { "mine.p" } else { "data.p" })
    }

    /// `None` if nothing is known.
    pub fn read(&self, bank: Bank, id: &str) -> Result<Option<Map>> {
        if !if bank == Bank::Mine { self.keeps_mine } else { self.keeps_data } {
            return Ok(None);
        }
        let (of_3008, of_3006) = (self.file_of_3008(bank, id), self.file_of_3006(bank, id));
        let changed = |file: &Path| file.metadata().and_then(|info| info.modified()).ok();
        let file = if changed(&of_3006) > changed(&of_3008) { &of_3006 } else { &of_3008 };
        let bytes = match std::fs::read(file) {
            Err(cause)
                if matches!(cause.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::InvalidFilename) =>
            {
                return Ok(None);
            }
            read => read.context(|| format!("cannot read {}", file.display()))?,
        };
        let Ok(Value::Map(mut data)) = msgpack::read(&bytes) else {
            log::warn!("{} is damaged, and counts as empty", file.display());
            return Ok(None);
        };
        if file == &of_3008 || bank == Bank::Mine {
            return Ok(Some(data));
        }
        Ok(if let Some(Value::Map(part)) = data.swap_remove(bank.name()) { Some(part) } else { None })
    }

    /// With its secrets, if this process has compiled it.
    pub fn pillar_for_targets(&self, id: &str) -> Result<Option<Map>> {
        let unmasked = lock(&self.unmasked).get(id).cloned();
        Ok(match (self.read(Bank::Pillar, id)?, unmasked.map(|packed| msgpack::read(&packed))) {
            (Some(_), Some(Ok(Value::Map(whole)))) => Some(whole),
            (stored, _) => stored,
        })
    }

    /// Holds in memory what `masked`, which is for [`Self::store`], lacks.
    pub fn hold_pillar(&self, id: &str, whole: &Map, masked: &Map) {
        let mut packed = Vec::new();
        if self.keeps_data && whole != masked && msgpack::write(&mut packed, &whole.clone().into()).is_ok() {
            lock(&self.unmasked).insert(id.into(), packed);
        } else {
            lock(&self.unmasked).remove(id);
        }
    }

    /// Returns whether they are kept.
    pub fn store(&self, id: &str, grains: Map, pillar: Map) -> Result<bool> {
        if self.keeps_data && self.writes_as_3008 {
            replace(&self.file_of_3008(Bank::Grains, id), grains)?;
            replace(&self.file_of_3008(Bank::Pillar, id), pillar)?;
        } else if self.keeps_data {
            replace(&self.file_of_3006(Bank::Grains, id), map! { "grains" => grains, "pillar" => pillar })?;
        }
        Ok(self.keeps_data)
    }

    pub fn clear(&self, bank: Bank, id: &str) -> Result<()> {
        if bank == Bank::Mine {
            return self.store_mine(id, Map::new());
        }
        let kept =
            |other| if other == bank { Ok(Map::new()) } else { self.read(other, id).map(Option::unwrap_or_default) };
        self.store(id, kept(Bank::Grains)?, kept(Bank::Pillar)?).map(drop)
    }

    pub fn store_mine(&self, id: &str, entries: Map) -> Result<()> {
        let file =
            if self.writes_as_3008 { self.file_of_3008(Bank::Mine, id) } else { self.file_of_3006(Bank::Mine, id) };
        if self.keeps_mine { replace(&file, entries) } else { Ok(()) }
    }
}

/// Only the master's user can read the file. It is not synced: a minion sends it again.
pub fn replace(file: &Path, data: impl Into<Value>) -> Result<()> {
    let (folder, writing) = (file.parent().unwrap_or(file), || format!("cannot write {}", file.display()));
    let mut bytes = Vec::new();
    msgpack::write(&mut bytes, &data.into()).context(writing)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::execution(format!("it would be over {} MiB", MAX_FILE_BYTES >> 20)).at(writing()));
    }
    pki::make_folder(folder.parent().unwrap_or(folder), 0o755, Owner::OfFolder)?;
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(&bytes)?;
        new.persist(file).map(drop).map_err(|failed| failed.error)
    };
    write().context(writing)
}
