//! Where configuration, caches and keys live when nobody says.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::{PROJECT_FILE, Role, existing_folder, project};
use crate::base::Result;

const VARIABLES: [&str; 9] = [
    "HOME",
    "SALT_CONFIG_DIR",
    "SALT_MASTER_CONFIG",
    "SALT_MINION_CONFIG",
    "SALT_PROXY_CONFIG",
    "SALT_SALTFILE",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

/// All that the search depends on, so that tests can supply their own.
pub struct Environment {
    pub variables: HashMap<&'static str, PathBuf>,
    pub working_dir: PathBuf,
    pub system_root: PathBuf,
    pub is_root: bool,
    /// The user, and whoever has become that user with sudo.
    pub own_ids: Vec<u32>,
}

impl Environment {
    pub fn current() -> Self {
        let read = |name| Some((name, std::env::var_os(name).filter(|value| !value.is_empty())?.into()));
        let sudo_uid = std::env::var("SUDO_UID").ok().and_then(|uid| uid.parse().ok());
        Self {
            variables: VARIABLES.into_iter().filter_map(read).collect(),
            working_dir: PathBuf::new(),
            system_root: "/".into(),
            is_root: rustix::process::geteuid().is_root(),
            own_ids: [rustix::process::geteuid().as_raw()].into_iter().chain(sudo_uid).collect(),
        }
    }

    pub fn saltfile(&self) -> Option<PathBuf> {
        let usual = [Some(self.working_dir.join("Saltfile")), self.in_home(".salt/Saltfile")];
        self.variables.get("SALT_SALTFILE").cloned().or_else(|| usual.into_iter().flatten().find(|path| path.is_file()))
    }

    /// The configuration folder and the main file.
    pub fn configuration(&self, role: Role) -> Result<(PathBuf, PathBuf)> {
        let file = self.variables.get(&*format!("SALT_{}_CONFIG", role.name().to_uppercase()));
        let project = (role == Role::Master && file.is_none()).then(|| project::around(&self.working_dir)).flatten();
        let folder = match (self.variables.get("SALT_CONFIG_DIR"), project) {
            (Some(folder), _) => existing_folder(folder).map_err(|error| error.at("SALT_CONFIG_DIR"))?,
            (None, Some(folder)) => project::refuse_if_foreign(&folder, &self.own_ids).map(|()| folder)?,
            (None, None) => self.usual_config_dir(role),
        };
        let file = file.cloned().unwrap_or_else(|| main_file(&folder, role));
        Ok((folder, file))
    }

    fn usual_config_dir(&self, role: Role) -> PathBuf {
        let system = self.system_root.join("etc/salt");
        let own = self.xdg("XDG_CONFIG_HOME", ".config");
        let roster = (role == Role::Master).then(|| "roster".to_owned());
        let names = [Some(role.name().to_owned()), Some(format!("{}.d", role.name())), roster];
        let in_use = |folder: &PathBuf| names.iter().flatten().any(|name| allows(&folder.join(name), Access::READ_OK));
        let found = [own.clone(), Some(system.clone()), self.in_home(".salt")].into_iter().flatten().find(in_use);
        found.or(own.filter(|_| !self.is_root)).unwrap_or(system)
    }

    pub fn cache_dir(&self, role: Role) -> PathBuf {
        self.system_or_own(&system_cache_dir(role), self.xdg("XDG_CACHE_HOME", ".cache"), role)
    }

    pub fn pki_dir(&self, role: Role) -> PathBuf {
        let own = self.xdg("XDG_DATA_HOME", ".local/share").map(|data| data.join("pki"));
        self.system_or_own(&system_pki_dir(role), own, role)
    }

    fn system_or_own(&self, system: &Path, own: Option<PathBuf>, role: Role) -> PathBuf {
        let system = under_root(&self.system_root, system);
        match own {
            Some(own) if !self.is_root && !allows(&system, Access::WRITE_OK) => own.join(role.name()),
            _ => system,
        }
    }

    fn xdg(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let named = self.variables.get(variable).filter(|folder| folder.is_absolute()).cloned();
        Some(named.or_else(|| self.in_home(usual))?.join("natron"))
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.variables.get("HOME")?.join(path))
    }
}

pub fn main_file(folder: &Path, role: Role) -> PathBuf {
    Some(folder.join(PROJECT_FILE))
        .filter(|file| role == Role::Master && file.is_file())
        .unwrap_or(folder.join(role.name()))
}

pub fn allows(path: &Path, access: Access) -> bool {
    rustix::fs::access(path, access).is_ok()
}

pub fn system_cache_dir(role: Role) -> PathBuf {
    Path::new("/var/cache/salt").join(role.name())
}

pub fn system_pki_dir(role: Role) -> PathBuf {
    Path::new("/etc/salt/pki").join(role.name())
}

pub fn under_root(root: &Path, path: &Path) -> PathBuf {
    if path.starts_with(root) { path.to_owned() } else { root.join(path.strip_prefix("/").unwrap_or(path)) }
}

/// Replaces a leading `~` with `$HOME`.
pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::var_os("HOME")) {
        (Ok(rest), Some(home)) if !home.is_empty() => Path::new(&home).join(rest),
        _ => path.into(),
    }
}
