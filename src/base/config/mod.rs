//! Settings from Salt's files and the command line. Each remembers where it was written.

mod files;
mod folders;
mod missing_roots;
mod project;
mod refusals;
mod setting;
mod states;
mod table;
#[cfg(test)]
mod tests;
mod uses;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use crate::base::{Error, Map, Result};
use files::Layer;
pub use files::matching_paths;
use folders::Environment;
pub use folders::expand_home;
pub use missing_roots::MissingRoots;
pub use project::PROJECT_FILE;
pub use refusals::Refusals;
pub use setting::Setting;
pub use states::{adopt_from_master, rename_environment};
pub use table::is_slip_for;
pub use uses::Use;

/// The socket in [`Settings::socket_dir`] on which a master takes events.
pub const EVENT_INTAKE: &str = "master_event_pull.ipc";
const SYSTEM_SOCKET_DIR: &str = "/var/run/salt/master";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Master,
    Minion,
    /// A minion for a device. The flag `id` is its name.
    Proxy,
}

impl Role {
    /// The name of the main file, and of the role's folders.
    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Minion => "minion",
            Self::Proxy => "proxy",
        }
    }
}

#[derive(Debug, Default)]
pub struct Sources<'a> {
    pub config_dir: Option<PathBuf>,
    pub saltfile: Option<PathBuf>,
    /// The section of the Saltfile, such as `salt-ssh`.
    pub command: &'a str,
    pub role: Role,
    /// Only what the user typed, under the names of configuration keys.
    pub flags: Map,
}

/// Flags over the Saltfile over the configuration files. Every getter takes a key without a value as not set.
#[derive(Clone, Debug)]
pub struct Settings {
    values: Layer,
    /// What the Saltfile or a flag has replaced.
    overridden: Vec<Setting>,
    typed: HashSet<String>,
    refusals: Refusals,
    role: Role,
    project: Option<Arc<Path>>,
    config_dir: PathBuf,
    cache_dir: PathBuf,
    pki_dir: PathBuf,
}

impl Settings {
    pub fn load(sources: &Sources) -> Result<Self> {
        Self::load_in(sources, &Environment::current())
    }

    /// Whether a command that names no folder would take a project's settings.
    pub fn finds_project() -> bool {
        Environment::current().configuration(Role::Master).is_ok_and(|(_, file)| file.ends_with(PROJECT_FILE))
    }

    /// Reads no file at all.
    pub fn from_flags(flags: Map) -> Self {
        Self::layered(Layer::new(), &flags, Role::Master, PathBuf::new(), &Environment::current())
    }

    fn load_in(sources: &Sources, environment: &Environment) -> Result<Self> {
        let saltfile = match sources.saltfile.clone().or_else(|| environment.saltfile()) {
            Some(path) => files::read_saltfile(&path, sources.command)?,
            None => Layer::new(),
        };
        let named = match (&sources.config_dir, saltfile.get("config_dir")) {
            (Some(typed), _) => Some(existing_folder(typed)?),
            (None, Some(setting)) => {
                setting.path()?.map(|path| existing_folder(&path).map_err(|e| e.at(setting.place()))).transpose()?
            }
            (None, None) => None,
        };
        let (config_dir, main_file) = match named {
            Some(folder) => (folder.clone(), folders::main_file(&folder, sources.role)),
            None => environment.configuration(sources.role)?,
        };
        let mut values = files::read_configuration(&main_file, sources.role)?;
        // Many proxies share the main file, so each has a folder of its own beside it, and in the cache.
        let proxy = sources.flags.get("id").filter(|_| sources.role == Role::Proxy).map(ToString::to_string);
        if let Some(id) = &proxy {
            values.extend(files::read_included(&format!("proxy.d/{id}/*.conf"), &main_file)?);
        }
        let project = main_file.ends_with(PROJECT_FILE).then(|| Arc::from(&*config_dir));
        values.values_mut().for_each(|setting| setting.project.clone_from(&project));
        let replaced: Vec<_> = saltfile.into_iter().filter_map(|(key, setting)| values.insert(key, setting)).collect();
        let mut settings = Self::layered(values, &sources.flags, sources.role, config_dir, environment);
        settings.overridden.splice(..0, replaced);
        settings.project = project;
        settings.move_folders(sources.role)?;
        settings.cache_dir.extend(proxy);
        settings.refusals = Refusals::find(settings.written(), sources.role);
        Ok(settings)
    }

    fn layered(mut values: Layer, flags: &Map, role: Role, config_dir: PathBuf, environment: &Environment) -> Self {
        let (mut typed, mut overridden) = (HashSet::new(), Vec::new());
        for (key, value) in flags.iter().filter(|(_, value)| !value.is_null()) {
            typed.insert(key.to_string());
            let setting = Setting::from_value(&key.to_string(), value, "command line");
            overridden.extend(values.insert(key.to_string(), setting));
        }
        let (cache_dir, pki_dir) = (environment.cache_dir(role), environment.pki_dir(role));
        Self {
            values,
            overridden,
            typed,
            refusals: Refusals::default(),
            role,
            project: None,
            config_dir,
            cache_dir,
            pki_dir,
        }
    }

    /// As in Salt, `root_dir` moves even absolute paths, unless they lie in it already.
    fn move_folders(&mut self, role: Role) -> Result<()> {
        let root = self.path("root_dir")?.map(absolute).filter(|root| root != Path::new("/"));
        let place = |key: &str, system: PathBuf| -> Result<Option<PathBuf>> {
            let path = self.path(key)?.or(root.is_some().then_some(system));
            Ok(path.map(|path| folders::under_root(root.as_deref().unwrap_or(Path::new("/")), &path)))
        };
        let cache_dir = place("cachedir", folders::system_cache_dir(role))?;
        let pki_dir = place("pki_dir", folders::system_pki_dir(role))?;
        // Jobs read this one as plain text.
        if let (Some(setting), Some(path)) = (self.get("gpg_keydir"), self.path("gpg_keydir")?) {
            self.values.insert(setting.key.clone(), setting.beside(&setting.key, &path.display().to_string().into()));
        }
        self.cache_dir = cache_dir.unwrap_or_else(|| self.cache_dir.clone());
        self.pki_dir = pki_dir.unwrap_or_else(|| self.pki_dir.clone());
        Ok(())
    }

    /// What the files ask for that natron cannot do.
    pub fn refusals(&self) -> &Refusals {
        &self.refusals
    }

    /// A command calls this once, with all that it is sure to do. Misspelled keys that stop none of it get a warning.
    pub fn admit(&self, uses: &[Use]) -> Result<()> {
        self.refusals.admit(uses)?;
        self.refusals.slips().for_each(|slip| log::warn!("{}", slip.message));
        Ok(())
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// Adds a value that stands in for a flag, such as a password from a prompt.
    pub fn set(&mut self, key: &str, text: &str) {
        self.values.insert(key.to_owned(), Setting::from_value(key, &text.into(), "command line"));
    }

    /// `setting` keeps its own name for messages.
    pub fn put(&mut self, key: &str, setting: Setting) {
        self.values.insert(key.to_owned(), setting);
    }

    pub fn remove(&mut self, keys: &[&str]) {
        self.values.retain(|key, _| !keys.contains(&&**key));
    }

    /// A path that `root_dir` moves.
    pub fn rooted_path(&self, key: &str) -> Result<Option<PathBuf>> {
        self.path(key)?.map(|path| self.rooted(&path)).transpose()
    }

    pub fn rooted(&self, path: &Path) -> Result<PathBuf> {
        Ok(folders::under_root(&self.path("root_dir")?.map_or_else(|| "/".into(), absolute), path))
    }

    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.values.get(key)
    }

    /// The key as the configuration, the Saltfile and a flag have it, in that order. It is for safeguards, which a
    /// later source may add to but not lift.
    pub fn every<'s>(&'s self, key: &'s str) -> impl Iterator<Item = &'s Setting> {
        self.overridden.iter().filter(move |setting| setting.key == key).chain(self.get(key))
    }

    /// Takes `other`'s setting, with its place.
    pub fn take_over(&mut self, other: &Self, key: &str) {
        self.values.extend(other.get(key).map(|setting| (key.to_owned(), setting.clone())));
    }

    /// Has [`Self::every`] begin with what `other` has for `key`.
    pub fn inherit(&mut self, other: &Self, key: &str) {
        self.overridden.splice(..0, other.every(key).cloned());
    }

    /// For settings that have taken `other`'s trees, which they must not serve in part either.
    pub fn inherit_refusals(&mut self, other: &Self) {
        self.refusals = other.refusals.clone();
    }

    /// The settings that came from files.
    pub fn written(&self) -> impl Iterator<Item = &Setting> {
        self.values.values().filter(|setting| !self.was_typed(&setting.key))
    }

    /// Every key that is set, with its value.
    pub fn to_map(&self) -> Map {
        self.values.iter().map(|(key, setting)| (key.into(), setting.node.to_value())).collect()
    }

    /// The same, with the folders that are in use, and without the passwords for SSH.
    pub fn to_opts(&self) -> Map {
        let mut opts = self.to_map();
        opts.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("ssh_") && key.ends_with("passwd")));
        for (key, folder) in
            [("config_dir", &self.config_dir), ("cachedir", &self.cache_dir), ("pki_dir", &self.pki_dir)]
        {
            opts.entry(key.into()).or_insert(folder.display().to_string().into());
        }
        opts
    }

    /// Those from files. What was typed includes a job's arguments.
    pub fn written_mut(&mut self) -> impl Iterator<Item = &mut Setting> {
        self.values.iter_mut().filter(|(key, _)| !self.typed.contains(*key)).map(|(_, setting)| setting)
    }

    pub fn was_typed(&self, key: &str) -> bool {
        self.typed.contains(key)
    }

    pub fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.flag(key)? == Some(true))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, Setting::flag)
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.read(key, Setting::text)
    }

    pub fn number<T: TryFrom<i128>>(&self, key: &str) -> Result<Option<T>> {
        self.read(key, Setting::number)
    }

    pub fn seconds(&self, key: &str) -> Result<Option<Duration>> {
        self.read(key, Setting::seconds)
    }

    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        self.read(key, Setting::size)
    }

    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        self.read(key, Setting::list)
    }

    pub fn map(&self, key: &str) -> Result<Map> {
        self.read(key, Setting::map)
    }

    pub fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        self.read(key, Setting::path)
    }

    fn read<T: Default>(&self, key: &str, reader: impl Fn(&Setting) -> Result<T>) -> Result<T> {
        self.get(key).map_or_else(|| Ok(T::default()), reader)
    }

    /// Empty after [`Self::from_flags`].
    pub fn config_dir(&self) -> &Path {
        &self.config_dir
    }

    /// The project that these settings are from, if the file lies in it.
    pub fn project_of(&self, file: &Path) -> Option<Arc<Path>> {
        self.project.clone().filter(|project| absolute(file.into()).starts_with(project))
    }

    pub fn cache_dir(&self) -> &Path {
        &self.cache_dir
    }

    pub fn pki_dir(&self) -> &Path {
        &self.pki_dir
    }

    /// Where the configuration puts a master's sockets.
    pub fn configured_socket_dir(&self) -> Result<PathBuf> {
        self.rooted(&self.path("sock_dir")?.unwrap_or_else(|| SYSTEM_SOCKET_DIR.into()))
    }

    /// The same, but a user who has set nothing up and may not write there gets a folder in the cache.
    pub fn socket_dir(&self) -> Result<PathBuf> {
        let configured = self.configured_socket_dir()?;
        let is_closed = configured == Path::new(SYSTEM_SOCKET_DIR)
            && !rustix::process::geteuid().is_root()
            && !folders::allows(&configured, rustix::fs::Access::WRITE_OK);
        Ok(if is_closed { self.cache_dir.join("sockets") } else { configured })
    }

    /// The folders of each environment, with wildcards expanded.
    pub fn file_roots(&self) -> Result<IndexMap<String, Vec<PathBuf>>> {
        self.roots("file_roots", "salt")
    }

    /// `file_roots` or `pillar_roots`. `usual` names the folders in `/srv` that count when it is not set.
    pub fn roots(&self, key: &str, usual: &str) -> Result<IndexMap<String, Vec<PathBuf>>> {
        let Some(roots) = self.get(key).filter(|roots| !roots.is_null()) else {
            return Ok(IndexMap::from([(
                "base".into(),
                vec![Path::new("/srv").join(usual), Path::new("/srv/spm").join(usual)],
            )]));
        };
        let expand = |folder: &String| match absolute(roots.locate(folder)) {
            pattern if files::has_wildcard(folder) => files::matching_paths(&pattern),
            plain => vec![plain],
        };
        let folders =
            |environment: Setting| Ok((environment.key.clone(), environment.list()?.iter().flat_map(expand).collect()));
        roots.entries()?.into_iter().map(folders).collect()
    }
}

fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

fn existing_folder(path: &Path) -> Result<PathBuf> {
    if path.is_dir() {
        return Ok(absolute(path.to_owned()));
    }
    let fault = if path.exists() { "is not a folder" } else { "does not exist" };
    Err(Error::config(format!("the configuration folder {} {fault}", path.display()))
        .hint("name the folder that holds the files `master` and `roster`"))
}
