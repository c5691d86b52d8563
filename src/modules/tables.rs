//! What `beacons.*` and `schedule.*` share: a running minion's table, and the file in which it is saved.

use std::path::{Path, PathBuf};

use crate::base::config::{Role, Settings, Sources};
use crate::base::yaml::{self, dump};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe};
use crate::host::minion_socket::{Listing, Request, Table};

/// A table as it was when it was opened.
pub struct Entries {
    table: Table,
    pub listing: Listing,
    /// `None` if only the configuration is meant.
    cache_dir: Option<PathBuf>,
}

/// A change of one entry, with the words for it.
pub struct Edit {
    pub entries: Entries,
    pub name: String,
    /// Null removes it.
    pub value: Value,
    pub is_saved: bool,
    pub pending: String,
    pub done: String,
    pub changes: Map,
}

fn setting<'a>(opts: &'a Map, key: &str, usual: &'a str) -> &'a str {
    opts.get(key).and_then(Value::as_str).unwrap_or(usual)
}

fn no_minion(table: Table, cache_dir: &Path) -> Error {
    let error = format!("no natron minion is running here with the cachedir {}", cache_dir.display());
    Error::execution(error).hint(match table {
        Table::Beacons => "start it, or manage a file in minion.d",
        Table::Schedule => "start it, or edit its saved schedule with offline=True",
    })
}

pub fn to_yaml(key: &str, value: impl Into<Value>) -> Result<String> {
    dump::to_string(&map! { key => value.into() }.into(), &dump::Style { sort_keys: true, ..Default::default() })
}

/// What these functions return.
pub fn answer(result: bool, comment: impl Into<Value>) -> Map {
    map! { "comment" => comment.into(), "result" => result }
}

/// The changes that turn `old` into `new`.
pub fn difference(old: &Map, new: &Map) -> Map {
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    removed.chain(new.clone().into_iter().filter(|(name, entry)| old.get(name) != Some(entry))).collect()
}

impl Entries {
    pub fn of_minion(probe: &Probe, table: Table) -> Result<Self> {
        let cache_dir = PathBuf::from(setting(probe.opts(), "cachedir", "/var/cache/salt/minion"));
        let listing = probe.host().minion_table(&cache_dir, table)?.ok_or_else(|| no_minion(table, &cache_dir))?;
        if !listing.pillar.is_empty() {
            // The job masks the pillar's secrets only once it has seen them.
            probe.pillar()?;
        }
        Ok(Self { table, listing, cache_dir: Some(cache_dir) })
    }

    pub fn of_configuration(probe: &Probe, table: Table) -> Result<Self> {
        let conf_file = setting(probe.opts(), "conf_file", "/etc/salt/minion").into();
        let mut entries = Self { table, listing: Listing { conf_file, ..Listing::default() }, cache_dir: None };
        entries.listing.own = entries.configured(probe)?;
        Ok(entries)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.listing.own.get(name).or_else(|| self.listing.pillar.get(name))
    }

    fn config_dir(&self) -> &Path {
        Path::new(&self.listing.conf_file).parent().unwrap_or(Path::new("/"))
    }

    /// What a minion would have if it started now.
    pub fn configured(&self, probe: &Probe) -> Result<Map> {
        if !probe.host().is_dir(self.config_dir()) {
            return Ok(Map::new());
        }
        let (identity, config_dir) = (probe.identity(), Some(self.config_dir().into()));
        let role = if identity.policy.proxy_type.is_some() { Role::Proxy } else { Role::Minion };
        let sources =
            Sources { config_dir, role, flags: crate::base::map! { "id" => &identity.id }, ..Sources::default() };
        Settings::load(&sources)?.map(self.table.key())
    }

    pub fn saved_file(&self, probe: &Probe) -> PathBuf {
        let included = self.config_dir().join(setting(probe.opts(), "default_include", "minion.d/*.conf"));
        included.with_file_name(match self.table {
            Table::Beacons => "beacons.conf",
            Table::Schedule => "_schedule.conf",
        })
    }

    /// Writes changes to the saved file. If other files would undo them at the next start, it is put back.
    pub fn save(&self, cx: &Ctx, changes: &Map) -> Result<()> {
        let (probe, host, key) = (&Probe::new(cx), cx.host(), self.table.key());
        let path = &host.resolved(&self.saved_file(probe));
        let read = |path: &Path| -> Result<Map> {
            let text = host.read_text(path)?.unwrap_or_default();
            Ok(yaml::load(&text, &path.display().to_string())?.as_map().cloned().unwrap_or_default())
        };
        let before = host.edit_private(path, || {
            let mut document = read(path)?;
            let mut saved = self.table.within(&document);
            // An included file's table replaces that of the main file, whose entries must not be lost.
            let main = self.table.within(&read(self.listing.conf_file.as_ref())?);
            if !document.contains_key(key) && main == self.configured(probe)? {
                saved = main;
            }
            saved.extend(changes.clone());
            saved.retain(|_, entry| !entry.is_null());
            document.insert(key.into(), saved.into());
            Ok((dump::to_string(&document.into(), &dump::Style::default())?.into_bytes(), host.read(path)?))
        })?;
        let verdict = self.configured(probe).and_then(|now| {
            match changes.iter().find(|(name, wanted)| now.get(*name).unwrap_or(&Value::Null) != *wanted) {
                Some((name, _)) => Err(Error::execution(format!(
                    "{name} cannot be saved in {}: the rest of the configuration overrides it",
                    path.display()
                ))
                .hint("change it in the file that defines it")),
                None => Ok(()),
            }
        });
        match before {
            _ if verdict.is_ok() => {}
            Some(content) => host.edit_private(path, || Ok((content, ())))?,
            None => drop(host.remove(path)?),
        }
        verdict
    }

    /// Makes the configuration say what the minion has.
    pub fn save_all(&self, cx: &Ctx) -> Result<()> {
        self.save(cx, &difference(&self.configured(&Probe::new(cx))?, &self.listing.own))
    }

    pub fn tell(&self, cx: &Ctx, request: &Request) -> Result<()> {
        match &self.cache_dir {
            Some(cache_dir) if !cx.host().tell_minion(cache_dir, request)? => Err(no_minion(self.table, cache_dir)),
            _ => Ok(()),
        }
    }

    pub fn change(&self, cx: &Ctx, entries: Map, is_saved: bool) -> Result<()> {
        if is_saved || self.cache_dir.is_none() {
            self.save(cx, &entries)?;
        }
        self.tell(cx, &Request::Change { table: self.table, entries })
    }

    /// Whether the entry would be the same after a restart.
    pub fn is_saved(&self, probe: &Probe, name: &str) -> Result<bool> {
        Ok(self.configured(probe)?.get(name) == self.listing.own.get(name))
    }

    /// Fails for an entry of the pillar, unless the minion's own hides it and stays.
    pub fn edit(self, name: &str, value: Value, is_saved: bool) -> Result<Edit> {
        let Listing { own, pillar, .. } = &self.listing;
        if name != "enabled" && pillar.contains_key(name) && (value.is_null() || !own.contains_key(name)) {
            return Err(Error::execution(format!("Cannot change {name}, it is configured in pillar.")));
        }
        let (name, pending, done) = (name.into(), String::new(), String::new());
        Ok(Edit { entries: self, name, value, is_saved, pending, done, changes: Map::new() })
    }
}

impl Edit {
    /// `change` is reported under the entry's name.
    pub fn worded(self, pending: String, done: String, change: impl Into<Value>) -> Self {
        Self { pending, done, changes: map! { &self.name => change.into() }, ..self }
    }

    /// For a state's `apply`.
    pub fn apply(self, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.entries.change(cx, map! { self.name => self.value }, self.is_saved)?;
        *changes = self.changes;
        Ok(self.done)
    }

    /// For a state's `check`.
    pub fn into_check(self) -> Check<Self> {
        let preview = Outcome::pending(self.pending.clone(), self.changes.clone());
        Check::Change(self, preview)
    }

    /// For a function, which has its own `test`.
    pub fn answer(self, cx: &Ctx, is_test: bool) -> Result<Map> {
        let mut changes = Map::new();
        let comment = if is_test { self.pending } else { self.apply(cx, &mut changes)? };
        Ok(answer(true, comment).with("changes", changes.into()))
    }
}
