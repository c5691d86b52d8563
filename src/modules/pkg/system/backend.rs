//! What each package manager has to supply.

use std::path::{Path, PathBuf};

use super::{Candidates, Hold, Inventory, Packages, Versions, require_name};
use crate::base::{Error, Result, Value};
use crate::host::{Host, Reply, Tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Install,
    Downgrade,
    Reinstall,
}

/// A change to the packages with these names; an upgrade of none is one of all.
#[derive(Clone, Copy, PartialEq)]
pub enum Transaction {
    Install,
    Remove,
    Purge,
    Upgrade,
}

/// A package to install, with its exact version or its file.
pub struct Step {
    pub name: String,
    pub version: Option<String>,
    pub file: Option<PathBuf>,
}

impl Step {
    /// The file, or `name=version`.
    pub fn word(&self) -> String {
        match (&self.file, &self.version) {
            (Some(file), _) => file.display().to_string(),
            (None, Some(version)) => format!("{}={version}", self.name),
            (None, None) => self.name.clone(),
        }
    }
}

/// What is installed, and the files that it comes in. Several managers may share one.
pub trait Database {
    /// At least one of these changes whenever a package does.
    fn database(&self) -> &'static [&'static str];
    fn inventory(&self, on: &Packages) -> Result<Inventory>;
    /// The installed packages that provide a virtual name.
    fn providers(&self, on: &Packages, name: &str) -> Result<Vec<String>> {
        Ok(on.inventory()?.provisions.iter().filter(|it| it.0 == name).map(|it| it.1.clone()).collect())
    }
    fn owner(&self, on: &Packages, path: &str) -> Result<Option<String>>;
    fn files(&self, on: &Packages, names: &[String]) -> Result<Vec<String>>;

    fn file_suffix(&self) -> &'static str;
    /// The name and version of the package in a file.
    fn identify(&self, on: &Packages, file: &Path) -> Result<(String, String)>;
}

/// One package manager. Where it changes packages it only words the command, and [`Packages`] runs that.
pub trait Backend: Database {
    /// What the repositories have of these packages, or of all.
    fn offered(&self, on: &Packages, names: &[String]) -> Result<Versions>;
    /// The versions that the manager would choose.
    fn candidates(&self, on: &Packages, names: &[String]) -> Result<Candidates> {
        self.offered(on, names).map(newest)
    }
    fn upgrades(&self, on: &Packages) -> Result<Candidates>;
    /// Returns what `pkg.refresh_db` does.
    fn refresh(&self, on: &Packages, host: &Host) -> Result<Value>;

    fn install(&self, on: &Packages, action: Action, steps: &[Step]) -> Tool;
    fn remove(&self, on: &Packages, steps: &[Step], purge: bool) -> Tool;
    /// Of these packages, or of all.
    fn upgrade(&self, on: &Packages, names: &[String]) -> Tool;

    /// What the manager says that it would remove. It changes nothing.
    fn removals(&self, on: &Packages, transaction: Transaction, names: &[String]) -> Result<Vec<String>>;

    fn holds(&self, _on: &Packages) -> Result<Vec<Hold>> {
        Ok(Vec::new())
    }
    fn hold(&self, on: &Packages, _want: &Want) -> Result<Tool> {
        Err(on.lacks("holds"))
    }
    fn unhold(&self, on: &Packages, _hold: &Hold) -> Result<Tool> {
        Err(on.lacks("holds"))
    }

    /// Whether it gave up because another program has the lock.
    fn is_locked_out(&self, reply: &Reply) -> bool;
    fn has_succeeded(&self, reply: &Reply) -> bool {
        reply.succeeded()
    }
}

/// Splits `name-version-release`.
pub fn split_release(whole: &str) -> Option<(String, String)> {
    let (at, _) = whole.rmatch_indices('-').nth(1)?;
    Some((whole[..at].into(), whole[at + 1..].into()))
}

/// The first two words of each line.
pub fn pairs(listing: &str) -> impl Iterator<Item = (String, String)> {
    listing
        .lines()
        .map(str::split_whitespace)
        .filter_map(|mut words| Some((words.next()?.into(), words.next()?.into())))
}

pub fn newest(all: Versions) -> Candidates {
    all.into_iter().filter_map(|(name, mut versions)| Some((name, versions.pop()?))).collect()
}

/// A package as a user asks for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Want {
    pub name: String,
    /// The text of a [`Requirement`].
    pub version: Option<String>,
}

impl Want {
    pub fn any(name: impl Into<String>) -> Self {
        Self { name: name.into(), version: None }
    }

    pub fn require_valid(&self) -> Result<()> {
        require_name(&self.name)?;
        match &self.version {
            Some(version) if version.trim_end().ends_with('-') || version.contains(char::is_control) => {
                Err(Error::execution(format!("{} is not a version of {}", Value::from(version).repr(), self.name)))
            }
            _ => Ok(()),
        }
    }
}

impl std::fmt::Display for Want {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.version {
            Some(version) if version.starts_with(['<', '>', '=']) => write!(f, "{}{version}", self.name),
            Some(version) => write!(f, "{}={version}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
