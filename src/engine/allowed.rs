//! The modules that a host's settings leave usable: the two whitelists, `disable_modules` and `disable_states`.

use super::extensions::Kind;
use super::{Ctx, registry};
use crate::base::job::Argument;
use crate::base::{Error, ErrorKind, Result, Value};

/// A name, and the value that it must have.
type Grain = (&'static str, &'static str);

/// Salt disables a module by the name of its file. Each of these has another name, perhaps only where a grain says so.
const FILES: &[(&str, &str, Option<Grain>)] = &[
    ("apkpkg", "pkg", Some(("os_family", "Alpine"))),
    ("aptpkg", "pkg", Some(("os_family", "Debian"))),
    ("augeas_cfg", "augeas", None),
    ("cmdmod", "cmd", None),
    ("deb_apache", "apache", None),
    ("deb_postgres", "postgres", None),
    ("debconfmod", "debconf", None),
    ("debian_ip", "ip", Some(("os_family", "Debian"))),
    ("debian_service", "service", Some(("init", "sysvinit"))),
    ("dockermod", "docker", None),
    ("groupadd", "group", None),
    ("ini_manage", "ini", None),
    ("linux_acl", "acl", None),
    ("linux_lvm", "lvm", None),
    ("linux_service", "service", Some(("init", "sysvinit"))),
    ("linux_shadow", "shadow", None),
    ("linux_sysctl", "sysctl", None),
    ("localemod", "locale", None),
    ("logmod", "log", None),
    ("mod_random", "random", None),
    ("pacmanpkg", "pkg", Some(("os_family", "Arch"))),
    ("pip_state", "pip", None),
    ("rh_ip", "ip", Some(("os_family", "RedHat"))),
    ("rh_service", "service", Some(("init", "sysvinit"))),
    ("sysmod", "sys", None),
    ("systemd_service", "service", Some(("init", "systemd"))),
    ("useradd", "user", None),
    ("virtualenv_mod", "virtualenv", None),
    ("x509_v2", "x509", None),
    ("yumpkg", "pkg", Some(("os_family", "RedHat"))),
    ("zypperpkg", "pkg", Some(("os_family", "Suse"))),
];

const RENAMED_STATES: &[&str] = &["debconfmod", "ini_manage", "linux_acl", "pip_state", "virtualenv_mod", "x509_v2"];

/// States that do their work through a module of another name.
const WORKERS: &[(&str, &str)] = &[
    ("blockdev", "disk"),
    ("host", "hosts"),
    ("network", "ip"),
    ("pkgrepo", "pkg"),
    ("process", "ps"),
    ("ssh_auth", "ssh"),
    ("ssh_known_hosts", "ssh"),
];

/// Modules that states such as `postgres_user` work through.
const FAMILIES: &[&str] = &["apache", "docker", "mysql", "postgres", "rabbitmq"];

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The module of functions that a state works through.
pub(super) fn worker_of(state: &str) -> &str {
    let family = FAMILIES.iter().copied().find(|family| state.split('_').next() == Some(family));
    let named = WORKERS.iter().find(|(module, _)| *module == module_of(state)).map(|(_, worker)| *worker);
    named.or(family).unwrap_or(module_of(state))
}

/// The module in one of Salt's files.
pub(super) fn module_in_file(file: &str) -> &str {
    FILES.iter().find(|(name, ..)| *name == file).map_or(file, |(_, module, _)| module)
}

/// Whether Salt has this module in a file of the same name. Its loader tries such a file first.
pub(super) fn has_own_file(kind: Kind, module: &str) -> bool {
    let is_renamed =
        |(file, name, _): &(&str, &str, _)| *name == module && (kind != Kind::States || RENAMED_STATES.contains(file));
    !FILES.iter().any(is_renamed)
}

impl Ctx<'_> {
    /// Calls a function that a user has named: in a job, a template, a condition, a slot or `module.run`.
    /// As in Salt, `whitelist_modules` does not bind the calls that natron's own functions make.
    pub fn call_named(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        self.require_function(name)?;
        self.call(name, arguments)
    }

    pub fn offers_function(&self, name: &str) -> bool {
        // A module that does not load says why when it is called. A replay has no host to ask.
        let is_defined = || {
            let is_replay = self.upstream.remote_host().is_some_and(|host| host.is_replay());
            self.may_be_extension(Kind::Modules, name)
                && (is_replay || !matches!(self.definition(Kind::Modules, name), Ok(None)))
        };
        self.require_function(name).is_ok()
            && (self.built_in_name(name).is_ok_and(|own| registry::has_function(&own)) || is_defined())
    }

    /// Passes for a function that natron lacks.
    pub fn require_function(&self, name: &str) -> Result<()> {
        self.require_listed("whitelist_modules", name)?;
        self.require_enabled_function(name)
    }

    pub(super) fn require_enabled_function(&self, name: &str) -> Result<()> {
        self.require_enabled("disable_modules", module_of(name), name)
    }

    pub fn require_state(&self, name: &str) -> Result<()> {
        let (module, worker) = (module_of(name), worker_of(name));
        self.require_listed("whitelist_state_modules", name)?;
        self.require_enabled("disable_states", module, name)?;
        // Salt's `test` states need no function.
        if module == "test" { Ok(()) } else { self.require_enabled("disable_modules", worker, name) }
    }

    fn require_listed(&self, key: &str, name: &str) -> Result<()> {
        match self.modules_in(key) {
            Some(listed) if !listed.iter().any(|module| module == module_of(name)) => {
                Err(unavailable(name).hint(format!("`{key}` does not list {}", module_of(name))))
            }
            _ => Ok(()),
        }
    }

    fn require_enabled(&self, key: &str, module: &str, name: &str) -> Result<()> {
        let holds = |(grain, value)| self.grains.get(grain).ok().flatten().is_some_and(|it| it.as_str() == Some(value));
        let means_it = |listed: &String| {
            listed == module
                || FILES.iter().any(|(file, it, only)| file == listed && *it == module && only.is_none_or(holds))
        };
        match self.modules_in(key).unwrap_or_default().into_iter().find(means_it) {
            Some(listed) => Err(unavailable(name).hint(format!("`{key}` lists {listed}"))),
            None => Ok(()),
        }
    }

    /// `None` if the setting is empty.
    fn modules_in(&self, key: &str) -> Option<Vec<String>> {
        Some(match self.opts.get(key).filter(|value| value.is_truthy())? {
            Value::List(items) => items.iter().map(Value::to_string).collect(),
            Value::Map(map) => map.keys().map(Value::to_string).collect(),
            text => text.to_string().split([',', ' ']).map(Into::into).collect(),
        })
    }
}

fn unavailable(name: &str) -> Error {
    Error::new(ErrorKind::UnknownFunction, format!("'{name}' is not available."))
}
