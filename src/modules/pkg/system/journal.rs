//! Packages, as the undo journal has them.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{Manager, Packages, Want};
use crate::base::{Error, Map, Result, Value};
use crate::host::{Host, Observer, Tool};
use crate::modules::service::system::journal as services;

/// A row is a package with its versions, or `hold NAME` with the version that is held, if one is named.
pub const KIND: &str = "package";
/// The rows of this table are the paths in [`SURROUNDINGS`]. They are not restored, but named if they stay changed.
pub const AROUND: &str = "around packages";
/// Where packages and their scripts leave things, each with the depth to which it is looked at.
const SURROUNDINGS: [(&str, u32); 6] =
    [("/etc", 20), ("/opt", 1), ("/srv", 1), ("/var", 1), ("/var/lib", 1), ("/var/spool", 1)];
const HOLD: &str = "hold ";

fn versions(row: &Value) -> Vec<String> {
    row.as_list().unwrap_or_default().iter().map(Value::to_string).collect()
}

pub fn surroundings(host: &Observer) -> Map {
    let (mut open, mut rows) = (SURROUNDINGS.map(|(top, depth)| (PathBuf::from(top), depth)).to_vec(), Map::new());
    while let Some((folder, depth)) = open.pop() {
        for (path, info) in host.children(&folder).unwrap_or_default() {
            let stamp = if info.is_dir() { 0.into() } else { format!("{} {}", info.len(), info.mtime()).into() };
            rows.insert(path.display().to_string().into(), stamp);
            open.extend((info.is_dir() && depth > 1 && !path.ends_with(".git")).then(|| (path, depth - 1)));
        }
    }
    rows
}

impl Packages {
    pub fn rows(&self) -> Result<Map> {
        let installed = self.inventory()?.present().into_iter().map(|(name, versions)| (name.into(), versions.into()));
        // dnf has none without its plugin.
        let holds = self.holds().unwrap_or_default().into_iter();
        let holds = holds.map(|it| (format!("{HOLD}{}", it.name).into(), Value::from_iter(it.version)));
        Ok(installed.chain(holds).collect())
    }

    pub(super) fn noting<T>(&self, host: &Host, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let change = || host.noting_rows(KIND, &|| self.rows(), || host.without_notes(change));
        let change = || host.noting_rows(AROUND, &|| Ok(surroundings(host)), change);
        host.noting_rows(services::DEFINED, &|| Ok(services::defined(host).unwrap_or_default()), change)
    }

    /// Of the versions in `row`, those that are neither installed nor on offer.
    pub fn lost_versions(&self, name: &str, row: &Value) -> Result<Vec<String>> {
        let mut lost = if name.starts_with(HOLD) { Vec::new() } else { versions(row) };
        let installed = self.inventory()?.installed.get(name).cloned().unwrap_or_default();
        lost.retain(|version| !installed.contains(version));
        self.not_on_offer(name, lost)
    }

    pub fn not_on_offer(&self, name: &str, mut versions: Vec<String>) -> Result<Vec<String>> {
        if self.manager == Manager::Apt && !versions.is_empty() {
            // Its other listings count the installed version too.
            let table =
                self.consult(super::apt::apt(self, "apt-cache").args(["madison"]).operands([name]))?.checked()?;
            let offered = table.lines().filter(|row| row.ends_with("Packages")).filter_map(|row| row.split('|').nth(1));
            versions.retain(|version| offered.clone().all(|it| it.trim() != version));
        } else if !versions.is_empty() {
            let offered = self.offered(&[name.into()])?.remove(self.plain_name(name)).unwrap_or_default();
            versions.retain(|version| !offered.contains(version));
        }
        Ok(versions)
    }

    /// Packages are removed, not purged: a purge may take a database with it.
    pub fn restore(&mut self, host: &Host, rows: &[(String, &Value)]) -> Result<()> {
        (self.options.update_holds, self.options.allow_downgrades, self.options.recommends) = (true, true, Some(false));
        let (holds, rows): (Vec<_>, Vec<_>) = rows.iter().partition(|(name, _)| name.starts_with(HOLD));
        for (name, _) in &holds {
            self.hold_on(&name[HOLD.len()..])?.iter().try_for_each(|hold| self.unhold(host, hold))?;
        }
        let differing = |is_lacking: bool| -> Result<Vec<Want>> {
            let (present, mut wants) = (self.inventory()?.present(), Vec::new());
            for (name, row) in &rows {
                let (wanted, now) = (versions(row), present.get(name).cloned().unwrap_or_default());
                let (all, others) = if is_lacking { (wanted, now) } else { (now, wanted) };
                let found = all.into_iter().filter(|version| !others.contains(version));
                wants.extend(found.map(|version| Want { name: name.clone(), version: Some(version) }));
            }
            Ok(wants)
        };
        let lacking = differing(true)?;
        if !lacking.is_empty() {
            self.install(host, (&lacking, &[]), false, &mut Map::new())?;
        }
        let surplus = differing(false)?;
        if !surplus.is_empty() {
            self.refuse_if_needed(host, &surplus)?;
            self.remove(host, &surplus, false, &mut Map::new())?;
        }
        let mut held = holds.iter().filter(|(_, row)| !row.is_null());
        held.try_for_each(|(name, row)| {
            self.hold(host, &Want { name: name[HOLD.len()..].into(), version: versions(row).pop() })
        })
    }

    /// These managers would also remove what has been installed since, and needs them.
    fn refuse_if_needed(&self, host: &Host, packages: &[Want]) -> Result<()> {
        let trial = match self.manager {
            Manager::Apt => {
                Tool::new("dpkg").args(["--no-act", "--remove"]).operands(packages.iter().map(|it| &it.name))
            }
            Manager::Dnf | Manager::Zypper => {
                let is_alone = |it: &&Want| self.versions(&it.name).is_ok_and(|all| all.len() == 1);
                let names: Vec<_> = packages.iter().filter(is_alone).map(|it| &it.name).collect();
                if names.is_empty() {
                    return Ok(());
                }
                Tool::new("rpm").args(["--erase", "--test"]).operands(names)
            }
            Manager::Pacman | Manager::Apk => return Ok(()),
        };
        let reply = host.perform(trial)?;
        if reply.succeeded() { Ok(()) } else { Err(Error::execution(reply.complaint())) }
    }
}
