//! The extensions that a job has, and what each may define. It takes no Python to know this.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Map, Value};

/// Where the extensions of a kind run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Host,
    /// With the master's settings: on a master, on the controller, or under `natron call`.
    Master,
    /// natron does not run them.
    Nowhere,
}

macro_rules! kinds {
    ($($variant:ident: $name:literal $setting:literal $side:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Kind { $($variant,)* }

        /// Each with its folder's name, less the underscore, and the setting that names further folders.
        pub const KINDS: &[(Kind, &str, &str, Side)] = &[$((Kind::$variant, $name, $setting, Side::$side),)*];
    };
}

kinds! {
    Modules: "modules" "module_dirs" Host,
    States: "states" "states_dirs" Host,
    Grains: "grains" "grains_dirs" Host,
    Utils: "utils" "utils_dirs" Host,
    Renderers: "renderers" "render_dirs" Host,
    Serializers: "serializers" "serializers_dirs" Host,
    Returners: "returners" "returner_dirs" Host,
    Beacons: "beacons" "beacons_dirs" Host,
    Sdb: "sdb" "sdb_dirs" Host,
    Proxy: "proxy" "proxy_dirs" Host,
    Pillar: "pillar" "pillar_dirs" Master,
    Runners: "runners" "runner_dirs" Master,
    Roster: "roster" "roster_dirs" Master,
    Tops: "tops" "top_dirs" Master,
    Clouds: "clouds" "" Nowhere,
    Engines: "engines" "" Nowhere,
    Executors: "executors" "" Nowhere,
    LogHandlers: "log_handlers" "" Nowhere,
    Matchers: "matchers" "" Nowhere,
    Output: "output" "" Nowhere,
    Resources: "resources" "" Nowhere,
    Thorium: "thorium" "" Nowhere,
    Wrapper: "wrapper" "" Nowhere,
}

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn side(self) -> Side {
        KINDS[self as usize].3
    }

    pub fn named(name: &str) -> Option<Self> {
        KINDS.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// For a Python file in the tree: its kind, and its path below that kind's folder.
    pub fn of_file(path: &str) -> Option<(Self, &str)> {
        let (folder, below) = path.strip_prefix('_')?.split_once('/').filter(|_| path.ends_with(".py"))?;
        Self::named(folder).map(|kind| (kind, below))
    }

    /// Whether `extmod_whitelist` and `extmod_blacklist` let a file of the tree be used.
    pub fn admits(self, path: &str, lists: &Map) -> bool {
        let name = path.trim_end_matches(".py").split('/').next().unwrap_or_default();
        let is_listed = |key: &str| {
            let listed = lists.get(key)?.get(self.name())?;
            Some(listed.as_list().unwrap_or(std::slice::from_ref(listed)).contains(&Value::from(name)))
        };
        is_listed("extmod_whitelist") != Some(false) && is_listed("extmod_blacklist") != Some(true)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    pub kind: Kind,
    /// Below its kind's folder.
    pub path: String,
    /// `salt://_modules/a.py`, or a path on this machine.
    pub origin: String,
    pub saltenv: String,
    /// The names that it may load under. A package's inner file has none.
    pub modules: Vec<String>,
    /// The functions that it may define, or for grains the keys that it spells. `None` if they could be any.
    pub names: Option<Vec<String>>,
    /// For grains: whether it may set some that it does not spell.
    pub computes_names: bool,
    /// Whether it reads `__running__` or `__lowstate__`.
    pub reads_run: bool,
    /// The `salt://` paths and the functions that it spells out. A host has no need of these.
    #[serde(skip)]
    pub references: Vec<String>,
}

impl Extension {
    /// What Python imports it as, below its kind.
    pub fn stem(&self) -> &str {
        self.path.trim_end_matches(".py").trim_end_matches("/__init__")
    }

    pub fn may_define(&self, name: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.iter().any(|own| own == name))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Of two with one path, only the first is here.
    pub files: Vec<Extension>,
    /// Why some may be missing. Built-in functions go on without them.
    pub fault: Option<Error>,
}

impl Index {
    pub fn add(&mut self, file: Extension) {
        if !self.files.iter().any(|known| known.kind == file.kind && known.path == file.path) {
            self.files.push(file);
        }
    }

    /// The files that may load as `module`, or with an empty name all.
    pub fn modules(&self, kind: Kind, module: &str) -> impl Iterator<Item = &Extension> {
        let is_meant = move |name: &String| module.is_empty() || name == module;
        self.files.iter().filter(move |file| file.kind == kind && file.modules.iter().any(is_meant))
    }
}

/// How a job learns of the tree's extensions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum TreeExtensions {
    /// It looks through its upstream's files.
    #[default]
    Served,
    /// The controller has looked.
    Listed(Index),
    /// The controller names them once it has seen that the job uses one. None of them replaces a built-in function.
    OnRequest,
    /// A minion has the copies that `saltutil.sync_*` or a state run made.
    Synced,
}
