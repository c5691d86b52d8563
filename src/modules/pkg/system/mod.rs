//! The host's packages. [`Packages`] is what every manager shares; each has a [`Backend`] in a file of its own.

mod apk;
mod apt;
mod backend;
mod change;
mod dnf;
mod downloads;
pub mod dpkg;
pub mod groups;
pub mod journal;
mod pacman;
pub mod rpm;
#[cfg(test)]
mod tests;
mod version;
mod zypper;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use backend::Backend;
pub use backend::{Transaction, Want};
pub use change::PackageFile;
pub use version::{Requirement, without_epoch};

use crate::base::{Error, Result, Value};
use crate::host::files::ScratchFolder;
use crate::host::{Observer, Reply, Tool};

/// Each package's versions, oldest first. The name of one for a foreign architecture ends in that.
pub type Versions = BTreeMap<String, Vec<String>>;
/// One version for each package.
pub type Candidates = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Apt,
    /// Or yum, or tdnf.
    Dnf,
    Zypper,
    Pacman,
    Apk,
}

impl Manager {
    pub fn of_family(os_family: &str) -> Result<Self> {
        match os_family {
            "Debian" => Ok(Self::Apt),
            "RedHat" => Ok(Self::Dnf),
            "Suse" => Ok(Self::Zypper),
            "Arch" => Ok(Self::Pacman),
            "Alpine" => Ok(Self::Apk),
            other => Err(Error::unsupported(format!("the packages of the {other} family are not supported"))),
        }
    }

    fn backend(self) -> &'static dyn Backend {
        match self {
            Self::Apt => &apt::Apt,
            Self::Dnf => &dnf::Dnf,
            Self::Zypper => &zypper::Zypper,
            Self::Pacman => &pacman::Pacman,
            Self::Apk => &apk::Apk,
        }
    }
}

/// What the package database says.
#[derive(Debug, Default, PartialEq)]
pub struct Inventory {
    pub installed: Versions,
    /// Unpacked or half configured.
    pub broken: Versions,
    /// Only their configuration files are left.
    pub removed: Versions,
    /// What dpkg is to do with each: `install`, `hold`, `deinstall` or `purge`.
    pub selections: BTreeMap<String, String>,
    /// Each virtual name with a package that provides it, where the database is read directly.
    provisions: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub name: String,
    /// As the manager writes it.
    pub entry: String,
    /// Only zypper holds a version that the user names.
    pub version: Option<String>,
}

/// A user's choices for one call. A manager passes over those of other managers.
#[derive(Clone, Default)]
pub struct Options {
    pub from_repos: Vec<String>,
    pub enable_repos: Vec<String>,
    pub disable_repos: Vec<String>,
    pub disable_excludes: Option<String>,
    pub settings: Vec<String>,
    /// Further options of `dnf upgrade`, dashes included.
    pub upgrade_flags: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    /// How long the lists count as fresh.
    pub cache_valid_time: Duration,
    pub recommends: Option<bool>,
    pub ignore_epoch: Option<bool>,
    pub dist_upgrade: Option<bool>,
    pub system_upgrade: Option<bool>,
    pub skip_verify: bool,
    pub only_upgrade: bool,
    pub force_yes: bool,
    pub new_conffiles: bool,
    pub download_only: bool,
    pub allow_downgrades: bool,
    pub update_holds: bool,
    pub capabilities: bool,
    pub minimal: bool,
    pub keep_vendor: bool,
    pub import_keys: bool,
    /// A refresh fails if any repository does.
    pub strict_refresh: bool,
    /// A refresh leaves alone what zypper takes for current.
    pub lazy_refresh: bool,
}

/// What one run remembers.
#[derive(Default)]
pub struct Memo {
    inventory: RefCell<Option<(Vec<Stamp>, Rc<Inventory>)>>,
    /// A dry run's own copy of the package lists.
    trial_lists: RefCell<Option<ScratchFolder>>,
    /// The indexes that the last refresh could not fetch. apt and dnf succeed without them.
    unreached: RefCell<Vec<String>>,
}

/// A file's inode, size, and time of change.
type Stamp = (u64, u64, i64, i64);

/// The packages of this host. The methods that change any take a [`Host`].
pub struct Packages {
    pub manager: Manager,
    pub options: Options,
    /// How long to wait for a lock.
    pub time_limit: Duration,
    /// Not even the manager's caches and logs may be written.
    pub is_read_only: bool,
    /// Gets what the manager prints while it changes something.
    pub show: Option<crate::host::process::Show>,
    architecture: String,
    memo: Rc<Memo>,
    /// In place of the system's lists.
    lists: Option<PathBuf>,
}

impl Packages {
    pub fn new(manager: Manager, architecture: String, memo: Rc<Memo>) -> Self {
        Self {
            manager,
            options: Options::default(),
            time_limit: Duration::from_secs(900),
            is_read_only: false,
            show: None,
            architecture,
            memo,
            lists: None,
        }
    }

    fn backend(&self) -> &'static dyn Backend {
        self.manager.backend()
    }

    pub fn lacks(&self, feature: &str) -> Error {
        let manager = format!("{:?}", self.manager).to_lowercase();
        Error::unsupported(format!("natron does not support {feature} with {manager}"))
    }

    /// Read again only when the database has changed, whoever changed it.
    pub fn inventory(&self) -> Result<Rc<Inventory>> {
        let files = self.backend().database().iter().filter_map(|path| std::fs::metadata(path).ok());
        // Reading makes SQLite touch an empty journal.
        let files = files.filter(|it| it.is_dir() || it.size() > 0);
        let stamps: Vec<_> = files.map(|it| (it.ino(), it.size(), it.mtime(), it.mtime_nsec())).collect();
        if let Some((known, inventory)) = &*self.memo.inventory.borrow()
            && *known == stamps
            && !stamps.is_empty()
        {
            return Ok(inventory.clone());
        }
        let inventory = Rc::new(self.backend().inventory(self)?);
        self.memo.inventory.replace(Some((stamps, inventory.clone())));
        Ok(inventory)
    }

    /// The name without an architecture that goes without saying.
    pub fn plain_name<'a>(&self, name: &'a str) -> &'a str {
        let split = self.architecture_mark().and_then(|mark| name.rsplit_once(mark));
        split.filter(|(_, architecture)| self.is_native(architecture)).map_or(name, |(plain, _)| plain)
    }

    fn full_name(&self, name: &str, architecture: &str) -> String {
        let mark = self.architecture_mark().filter(|_| !architecture.is_empty() && !self.is_native(architecture));
        mark.map_or_else(|| name.into(), |mark| format!("{name}{mark}{architecture}"))
    }

    fn architecture_mark(&self) -> Option<char> {
        match self.manager {
            Manager::Apt => Some(':'),
            Manager::Dnf | Manager::Zypper => Some('.'),
            Manager::Pacman | Manager::Apk => None,
        }
    }

    fn is_native(&self, architecture: &str) -> bool {
        const KIN: [&[&str]; 3] = [
            &["i386", "i486", "i586", "i686"],
            &["x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4"],
            &["armv5tel", "armv6l", "armv6hl", "armv7l", "armv7hl"],
        ];
        let own = self.architecture.as_str();
        let neutral = if self.manager == Manager::Apt { ["all", "any"] } else { ["noarch", "(none)"] };
        architecture == own
            || neutral.contains(&architecture)
            || KIN.iter().any(|kin| kin.contains(&own) && kin.contains(&architecture))
    }

    fn gather(&self, found: impl IntoIterator<Item = (String, String)>) -> Versions {
        let mut all = Versions::new();
        for (name, version) in found {
            let versions = all.entry(name).or_default();
            if !versions.contains(&version) {
                let place = versions.partition_point(|other| self.manager.compare(other, &version).is_le());
                versions.insert(place, version);
            }
        }
        all
    }

    /// A package's installed versions; with `capabilities`, those of one that provides the name.
    pub fn versions(&self, name: &str) -> Result<Vec<String>> {
        let inventory = self.inventory()?;
        let mut found = inventory.installed.get(name).or_else(|| inventory.installed.get(self.plain_name(name)));
        if found.is_none() && self.options.capabilities {
            found = self.providers(name)?.iter().find_map(|provider| inventory.installed.get(provider));
        }
        Ok(found.cloned().unwrap_or_default())
    }

    pub fn providers(&self, name: &str) -> Result<Vec<String>> {
        require_name(name).and_then(|()| self.backend().providers(self, name))
    }

    pub fn owner(&self, path: &str) -> Result<Option<String>> {
        self.backend().owner(self, path)
    }

    /// The files of these installed packages.
    pub fn files(&self, names: &[String]) -> Result<Vec<String>> {
        if names.is_empty() { Ok(Vec::new()) } else { self.backend().files(self, names) }
    }

    pub fn offered(&self, names: &[String]) -> Result<Versions> {
        names.iter().try_for_each(|name| require_name(name))?;
        self.backend().offered(self, names)
    }

    /// The version that each would get, under the name given. One that no repository has is left out.
    pub fn candidates(&self, names: &[String]) -> Result<Candidates> {
        names.iter().try_for_each(|name| require_name(name))?;
        let found = if names.is_empty() { Candidates::new() } else { self.backend().candidates(self, names)? };
        let of = |name: &String| Some((name.clone(), found.get(self.plain_name(name))?.clone()));
        Ok(names.iter().filter_map(of).collect())
    }

    /// The candidates that are newer than what is installed.
    pub fn newer(&self, names: &[String]) -> Result<Candidates> {
        let mut newer = Candidates::new();
        for (name, candidate) in self.candidates(names)? {
            if self.versions(&name)?.iter().all(|version| self.manager.compare(version, &candidate).is_lt()) {
                newer.insert(name, candidate);
            }
        }
        Ok(newer)
    }

    pub fn upgrades(&self) -> Result<Candidates> {
        self.backend().upgrades(self)
    }

    /// The installed packages that would go though they are not among `names`.
    pub fn also_removed(&self, transaction: Transaction, names: &[String]) -> Result<Vec<String>> {
        names.iter().try_for_each(|name| require_name(name))?;
        let (present, removals) = (self.inventory()?.present(), self.backend().removals(self, transaction, names)?);
        let is_other =
            |name: &String| present.contains_key(name) && !names.iter().any(|it| self.plain_name(it) == name);
        Ok(removals.into_iter().filter(is_other).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Whether the lists may be refreshed for an installation, which is to bring `floating` to their newest versions.
    pub fn allows_refresh(&self, floating: &[String]) -> Result<bool> {
        if self.manager == Manager::Pacman { pacman::allows_refresh(self, floating) } else { Ok(true) }
    }

    /// Whether the packages are current cannot be known from old lists.
    pub fn require_whole_refresh(&self) -> Result<()> {
        let unreached = self.memo.unreached.borrow().join(", ");
        if unreached.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!("There may be newer packages: the refresh could not fetch {unreached}"))
            .hint("mend or disable that source"))
    }

    pub fn holds(&self) -> Result<Vec<Hold>> {
        self.backend().holds(self)
    }

    pub fn hold_on(&self, name: &str) -> Result<Option<Hold>> {
        Ok(self.holds()?.into_iter().find(|hold| hold.name == self.plain_name(name)))
    }

    /// For a dry run: answers from a private copy of apt's lists, which the first to ask for `refresh` brings up to
    /// date. The other managers answer from their lists as they are.
    pub fn refresh_in_dry_run(&mut self, refresh: bool) -> Result<()> {
        if refresh && !self.can_rehearse() {
            return Err(Error::withheld("a refresh of the package lists"));
        }
        let mut trial = self.memo.trial_lists.borrow_mut();
        let is_due = refresh && trial.is_none() && self.manager == Manager::Apt && !apt::lists_are_fresh(self);
        if is_due {
            *trial = Some(apt::copy_lists()?);
        }
        self.lists = trial.as_ref().map(|folder| folder.path().into());
        if is_due { apt::refresh_copy(self) } else { Ok(()) }
    }

    /// Whether a dry run may ask what the repositories offer now.
    pub fn can_rehearse(&self) -> bool {
        !self.is_read_only || self.manager == Manager::Apt
    }

    /// Runs a query, once any lock is free.
    fn consult(&self, tool: Tool) -> Result<Reply> {
        if self.is_read_only && matches!(self.manager, Manager::Dnf | Manager::Zypper) {
            return Err(Error::withheld("dnf or zypper, whose queries write caches and logs"));
        }
        self.when_unlocked(|| Observer.consult(tool.clone()))
    }

    fn when_unlocked(&self, attempt: impl Fn() -> Result<Reply>) -> Result<Reply> {
        let start = std::time::Instant::now();
        let mut pause = Duration::from_millis(100);
        loop {
            let reply = attempt()?;
            if reply.succeeded() || !self.backend().is_locked_out(&reply) {
                return Ok(reply);
            }
            if start.elapsed() >= self.time_limit {
                let (seconds, why) = (self.time_limit.as_secs(), reply.complaint());
                return Err(Error::execution(format!("The packages are still locked after {seconds} seconds: {why}"))
                    .hint("let the other program finish, or raise the minion setting pkg_lock_timeout"));
            }
            Observer.sleep(pause)?;
            pause = (pause * 2).min(Duration::from_secs(3));
        }
    }
}

/// Refuses what a manager would take for an order: to apt `vim-` means "remove vim", as `!vim` does to zypper and apk.
pub fn require_name(name: &str) -> Result<()> {
    let is_order = name.starts_with(['-', '+', '!', '~', '?']) || name.ends_with('-');
    if name.is_empty() || is_order || name.trim() != name || name.contains(char::is_control) {
        let name = Value::from(name).repr();
        return Err(Error::execution(format!("{name} is not the name of a package"))
            .hint("a name has no control characters, starts with none of - + ! ~ ? and does not end with a dash"));
    }
    Ok(())
}
