//! Facts about the host, each group of them gathered on first use.

mod hardware;
mod network;
mod os;
mod system;
#[cfg(test)]
mod tests;
mod virtualization;

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use indexmap::IndexMap;

use crate::base::pattern::{Regex, glob_matches};
use crate::base::value::merge;
use crate::base::{Error, ErrorKind, Map, Result, Value, yaml};
use crate::engine::remote::GatheredGrains;
use crate::engine::{GrainChange, Grains, Identity};
use crate::host::{Host, Observer};

/// The release of Salt whose behaviour natron has.
pub const SALT_VERSION: &str = "3008.4";

/// How long a system tool may take to answer.
const TIMEOUT: Duration = Duration::from_secs(5);

/// One grain of each group that most trees read, and that takes no longer than a few small files do.
const ALWAYS_AT_HAND: [&str; 6] = ["id", "kernel", "os", "host", "username", "ipv4"];

/// One grain of each group that starts a program, and stays the same until the next boot.
const FIXED: [&str; 2] = ["virtual", "osarch"];

/// All that a proxy takes from its machine.
const OF_PROXYS_MACHINE: &str =
    "id server_id master saltversion saltversioninfo nodename cwd path pid shell username uid";

/// Grains that are found together.
struct Group {
    /// All that it can find, separated by spaces.
    names: &'static str,
    gather: fn(&HostGrains, &mut Found),
}

const GROUPS: [&[Group]; 5] = [system::GROUPS, os::GROUPS, hardware::GROUPS, virtualization::GROUPS, network::GROUPS];

fn groups() -> impl Iterator<Item = &'static Group> {
    GROUPS.into_iter().flatten()
}

#[derive(Default)]
struct Found(Map);

impl Found {
    #[inline(never)]
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }

    fn set_if_any(&mut self, name: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(name, value);
        }
    }
}

/// What each group found. Its values are lent out, so a fresh start is added after it, not put in its place.
struct Gathered {
    groups: Vec<OnceCell<Map>>,
    next: OnceCell<Box<Gathered>>,
}

impl Gathered {
    fn new() -> Self {
        Self { groups: groups().map(|_| OnceCell::new()).collect(), next: OnceCell::new() }
    }

    fn latest(&self) -> &Self {
        std::iter::successors(Some(self), |older| older.next.get().map(Box::as_ref)).last().unwrap_or(self)
    }
}

/// A tree's `_grains`.
pub trait CustomGrains {
    /// Whether they may set this one of the machine's own grains, or with no name any grain.
    fn may_replace(&self, name: Option<&str>) -> bool;

    /// What each function gives, in order.
    fn gather(&self) -> Result<Vec<Map>>;
}

/// From the strongest: what this job stored, the identity's grains, the grains file, the tree's `_grains`, and what the
/// machine says.
pub struct HostGrains<'a> {
    identity: &'a Identity,
    host: Observer,
    gathered: Gathered,
    file: RefCell<Option<Map>>,
    changed: RefCell<IndexMap<Value, Option<Value>>>,
    pub custom: Option<&'a dyn CustomGrains>,
    custom_values: RefCell<Option<Result<Rc<Map>>>>,
}

impl<'a> HostGrains<'a> {
    pub fn new(identity: &'a Identity) -> Self {
        let (file, changed, custom_values) = Default::default();
        Self { identity, host: Observer, gathered: Gathered::new(), file, changed, custom: None, custom_values }
    }

    /// Empty if the tree's `_grains` cannot have a say in this grain, so that Python need not start.
    fn custom(&self, name: Option<&str>) -> Result<Rc<Map>> {
        let is_core = |name: &&str| groups().any(|group| group.names.split(' ').any(|known| known == *name));
        if let Some(known) = self.custom_values.borrow().clone() {
            return known;
        }
        let Some(custom) = self.custom.filter(|it| it.may_replace(None) && it.may_replace(name.filter(is_core))) else {
            return Ok(Rc::default());
        };
        let add = |mut all: Map, part| {
            if self.merges_deeply() {
                merge::recursive(&mut all, part)
            } else {
                all.extend(part)
            }
            all
        };
        let values = custom.gather().map(|parts| Rc::new(parts.into_iter().fold(Map::new(), add)));
        self.custom_values.borrow_mut().insert(values).clone()
    }

    fn gather<'s>(&'s self, group: &Group, cell: &'s OnceCell<Map>) -> &'s Map {
        cell.get_or_init(|| {
            let known = |name: &str| Some((name.into(), self.identity.fixed_grains.get(name)?.clone()));
            let is_machines = self.identity.policy.proxy_type.is_none();
            let mut found = Found(group.names.split(' ').filter(|_| is_machines).filter_map(known).collect());
            if found.0.is_empty() {
                (group.gather)(self, &mut found);
            }
            found.0
        })
    }

    /// For [`Identity::fixed_grains`].
    pub fn fixed(&self) -> Map {
        let all = groups().zip(&self.gathered.latest().groups);
        let fixed = all.filter(|(group, _)| group.names.split(' ').any(|name| FIXED.contains(&name)));
        fixed.flat_map(|(group, cell)| self.gather(group, cell).clone()).collect()
    }

    /// What the machine itself says.
    fn core(&self, name: &str) -> Option<&Value> {
        if self.identity.policy.proxy_type.is_some() && !OF_PROXYS_MACHINE.split(' ').any(|own| own == name) {
            return self.identity.fixed_grains.get(name);
        }
        let mut groups = groups().zip(&self.gathered.latest().groups);
        let (group, cell) = groups.find(|(group, _)| group.names.split(' ').any(|known| known == name))?;
        self.gather(group, cell).get(name)
    }

    fn core_text(&self, name: &str) -> &str {
        self.core(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// A system file's text, without the white space around it.
    fn read(&self, path: &str) -> Option<String> {
        Some(self.host.peek(path)?.trim().to_owned())
    }

    /// What a system tool prints, without the white space around it.
    fn ask(&self, argv: &[&str]) -> Option<String> {
        Some(self.host.ask(argv, TIMEOUT)?.trim().to_owned())
    }

    fn switch(&self, setting: &str) -> Option<bool> {
        self.identity.opts.get(setting).map(Value::is_truthy)
    }

    fn with_file<T>(&self, read: impl FnOnce(&Map) -> T) -> Result<T> {
        let mut cached = self.file.borrow_mut();
        let grains = cached.take().map_or_else(|| self.load_file(), Ok)?;
        Ok(read(cached.insert(grains)))
    }

    fn load_file(&self) -> Result<Map> {
        let path = file_of(self.identity);
        match self.host.read_text(&path) {
            // A minion's file may be for root alone, and must not stop other users' jobs.
            Err(error) if error.kind == ErrorKind::Io && !self.host.is_readable(&path) => {
                log::warn!("{error}");
                Ok(Map::new())
            }
            text => parse_file(&text?.unwrap_or_default(), &path),
        }
    }

    /// Lays a stronger source's value over a weaker one's.
    fn overlay(&self, weaker: Option<Value>, stronger: Option<Value>) -> Option<Value> {
        match (weaker, stronger) {
            (Some(Value::Map(mut weaker)), Some(Value::Map(stronger))) if self.merges_deeply() => {
                merge::recursive(&mut weaker, stronger);
                Some(weaker.into())
            }
            (weaker, stronger) => stronger.or(weaker),
        }
    }

    fn merges_deeply(&self) -> bool {
        self.switch("grains_deep_merge") == Some(true)
    }

    /// `grains_blacklist` has names, globs and regular expressions. As in Salt, it spares the configuration's grains.
    fn is_blacklisted(&self, name: &Value) -> bool {
        let matches = |pattern: &Value| {
            let (name, pattern) = (name.to_string(), pattern.to_string());
            let as_regex = || Regex::new(&format!(r"(?:{pattern})\Z")).and_then(|regex| regex.matches_start(&name));
            name == pattern || glob_matches(&pattern, &name) || as_regex() == Ok(true)
        };
        let blacklist = self.identity.opts.get("grains_blacklist").filter(|listed| listed.is_truthy());
        blacklist.is_some_and(|listed| listed.as_list().unwrap_or(std::slice::from_ref(listed)).iter().any(matches))
    }

    fn resolve(&self, name: &Value) -> Result<Option<Value>> {
        if let Some(changed) = self.changed.borrow().get(name) {
            return Ok(changed.clone());
        }
        if self.is_blacklisted(name) {
            return Ok(self.identity.grains.get(name).cloned());
        }
        let written =
            self.overlay(self.with_file(|file| file.get(name).cloned())?, self.identity.grains.get(name).cloned());
        if written.is_some() && !self.merges_deeply() {
            return Ok(written);
        }
        let (core, custom) = (name.as_str().and_then(|name| self.core(name)).cloned(), self.custom(name.as_str())?);
        Ok(self.overlay(self.overlay(core, custom.get(name).cloned()), written))
    }

    fn written_names(&self) -> Result<Vec<Value>> {
        let (custom, changed, configured) = (self.custom(None)?, self.changed.borrow(), &self.identity.grains);
        self.with_file(|file| {
            custom.keys().chain(file.keys()).chain(configured.keys()).chain(changed.keys()).cloned().collect()
        })
    }

    fn all_but(&self, left_out: &[String]) -> Result<Map> {
        let mut names: Vec<Value> = groups().flat_map(|group| group.names.split(' ')).map(Into::into).collect();
        names.extend(self.identity.fixed_grains.keys().cloned().chain(self.written_names()?));
        names.retain(|name| !left_out.iter().any(|other| name.as_str() == Some(other)));
        let mut all = Map::new();
        for name in names {
            if let Some(value) = self.resolve(&name)? {
                all.insert(name, value);
            }
        }
        Ok(all)
    }
}

/// The grains file lies beside the minion's configuration, or in a proxy's own folder.
pub fn file_of(identity: &Identity) -> PathBuf {
    let configuration = Path::new(identity.opts.get("conf_file").and_then(Value::as_str).unwrap_or("/etc/salt/minion"));
    match identity.policy.proxy_type {
        Some(_) => configuration.with_file_name("proxy.d").join(&identity.id).join("grains"),
        None => configuration.with_file_name("grains"),
    }
}

fn parse_file(text: &str, path: &Path) -> Result<Map> {
    match yaml::load(text, &path.display().to_string())? {
        Value::Null => Ok(Map::new()),
        Value::Map(grains) => Ok(grains),
        other => Err(Error::config(format!("{}: must hold a map of grains, not {}", path.display(), other.kind()))
            .hint("write `name: value`, with a space after the colon")),
    }
}

impl Grains for HostGrains<'_> {
    fn get(&self, name: &str) -> Result<Option<Value>> {
        self.resolve(&name.into())
    }

    fn all(&self) -> Result<Map> {
        self.all_but(&[])
    }

    fn gathered(&self) -> Result<GatheredGrains> {
        ALWAYS_AT_HAND.iter().for_each(|name| _ = self.core(name));
        let unread = groups().zip(&self.gathered.latest().groups).filter(|(_, found)| found.get().is_none());
        let mut pending: Vec<_> = unread.flat_map(|(group, _)| group.names.split(' ')).map(String::from).collect();
        let written = self.written_names()?;
        pending.retain(|name| !written.iter().any(|other| other.as_str() == Some(name)));
        Ok(GatheredGrains { values: self.all_but(&pending)?, pending })
    }

    fn forget(&self) {
        self.file.take();
        self.custom_values.take();
        self.gathered.latest().next.get_or_init(|| Gathered::new().into());
    }

    fn store(&self, host: &Host, plan: &mut dyn FnMut() -> Result<Vec<GrainChange>>) -> Result<()> {
        if plan()?.is_empty() {
            return Ok(());
        }
        let (path, mut changes) = (file_of(self.identity), Vec::new());
        host.edit(&path, &mut |text| {
            // Another run may have written the file since we read it.
            let mut file = parse_file(text, &path)?;
            self.file.replace(Some(file.clone()));
            changes = plan()?;
            for (name, value) in changes.iter().cloned() {
                match value {
                    Some(value) => file.insert(name, value),
                    None => file.shift_remove(&name),
                };
            }
            yaml::dump::to_string(&file.into(), &yaml::dump::Style { sort_keys: true, ..Default::default() })
        })?;
        for (name, _) in changes.iter().filter(|(name, _)| self.identity.grains.contains_key(name)) {
            log::warn!("The grain '{name}' is also in the roster or configuration, which will win in later jobs");
        }
        self.changed.borrow_mut().extend(changes);
        Ok(())
    }
}
