//! Installing, removing and holding, with any manager. What changed is read from the database afterwards.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::backend::{Action, Step, Want};
use super::{Hold, Inventory, Manager, Packages, Requirement, Versions, dpkg, require_name, without_epoch};
use crate::base::{Cause, Context, Error, Map, Result, Value, map};
use crate::host::files::ScratchFolder;
use crate::host::{Host, Reply, Tool};

/// A private copy of a package's file, under a name that its manager cannot misread.
pub struct PackageFile {
    pub version: String,
    name: String,
    path: PathBuf,
    _folder: ScratchFolder,
}

/// `old` and `new` for each package whose versions differ.
pub fn difference(old: &Versions, new: &Versions) -> Map {
    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    names.filter(|name| old.get(*name) != new.get(*name)).map(|name| change_of(name, old, new)).collect()
}

fn change_of(name: &str, old: &Versions, new: &Versions) -> (Value, Value) {
    let shown = |all: &Versions| all.get(name).map(|versions| versions.join(",")).unwrap_or_default();
    (name.into(), map! { "old" => shown(old), "new" => shown(new) }.into())
}

impl Inventory {
    /// What has files on the disk, whether it works or not.
    pub fn present(&self) -> Versions {
        self.installed.clone().into_iter().chain(self.broken.clone()).collect()
    }
}

impl Packages {
    /// `fill` writes the file, or says that there is none.
    pub fn stage(&self, fill: impl FnOnce(&mut dyn Write) -> Result<bool>) -> Result<Option<PackageFile>> {
        use std::os::unix::fs::OpenOptionsExt;
        let folder = ScratchFolder::new(true)?;
        let path = folder.path().join(format!("package{}", self.backend().file_suffix()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        if !fill(&mut file.context(|| format!("cannot write {}", path.display()))?)? {
            return Ok(None);
        }
        let (name, version) = self.backend().identify(self, &path)?;
        Ok(Some(PackageFile { version, name, path, _folder: folder }))
    }

    pub fn refresh(&self, host: &Host) -> Result<Value> {
        self.memo.trial_lists.take();
        self.backend().refresh(self, host)
    }

    /// The newest version on offer that meets a requirement; the error lists those on offer.
    pub fn best_match(&self, name: &str, requirement: &Requirement) -> Result<Result<String, Vec<String>>> {
        let mut offered = self.offered(&[name.into()])?.remove(self.plain_name(name)).unwrap_or_default();
        offered.reverse();
        Ok(offered.iter().find(|version| requirement.is_met_by(version, self.manager)).cloned().ok_or(offered))
    }

    /// Like the other changes, it fills `changes` even if it fails.
    pub fn install(
        &self,
        host: &Host,
        (wants, files): (&[Want], &[PackageFile]),
        reinstall: bool,
        changes: &mut Map,
    ) -> Result<()> {
        let (mut steps, mut errors) = (Vec::new(), Vec::new());
        for want in wants {
            want.require_valid()?;
            let requirement = want.version.as_deref().map(|text| Requirement::new(text, self.options.ignore_epoch));
            let version = match requirement.as_ref().map(|it| (it, it.exact())) {
                None => None,
                Some((_, Some(exact))) => Some(exact.into()),
                Some((requirement, None)) => match self.best_match(&want.name, requirement)? {
                    Ok(version) => Some(version),
                    Err(offered) => {
                        let offered = if offered.is_empty() { "None".into() } else { offered.join(", ") };
                        errors.push(format!("No version matching '{want}' could be found (available: {offered})"));
                        continue;
                    }
                },
            };
            steps.push(Step { name: want.name.clone(), version, file: None });
        }
        steps.extend(files.iter().map(|file| Step {
            name: file.name.clone(),
            version: Some(file.version.clone()),
            file: Some(file.path.clone()),
        }));

        let (old, holds) = (self.inventory()?, self.holds()?);
        let hold_of = |step: &Step| holds.iter().find(|hold| hold.name == self.plain_name(&step.name));
        errors.extend(self.refusal_of_holds(steps.iter().map(|step| &step.name))?);
        steps.retain(|step| self.options.update_holds || hold_of(step).is_none());
        let lifted: Vec<_> = steps.iter().filter_map(hold_of).collect();
        let mut reinstalled = Vec::new();
        let work = || {
            lifted.iter().try_for_each(|hold| self.unhold(host, hold))?;
            let mut steps = steps;
            for action in [Action::Install, Action::Downgrade, Action::Reinstall] {
                let group: Vec<_> = steps.extract_if(.., |it| self.action(it, &old, reinstall) == action).collect();
                if group.is_empty() {
                    continue;
                }
                match self.complaint_of(host, self.backend().install(self, action, &group))? {
                    Some(complaint) => errors.push(complaint),
                    None if action == Action::Reinstall && !self.options.download_only => reinstalled = group,
                    None => {}
                }
            }
            Ok(())
        };
        let worked: Result<()> = work();
        for hold in lifted {
            let again = Want { name: hold.name.clone(), version: hold.version.clone() };
            errors.extend(self.hold(host, &again).err().map(|error| error.to_string()));
        }
        let new = self.inventory()?;
        changes.extend(difference(&old.installed, &new.installed));
        changes
            .extend(reinstalled.iter().map(|it| change_of(self.plain_name(&it.name), &old.installed, &new.installed)));
        worked.and_then(|()| self.failure("installing package(s)", errors))
    }

    /// Why these cannot all be changed, if some are held.
    pub fn refusal_of_holds<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<Option<String>> {
        let holds = if self.options.update_holds { Vec::new() } else { self.holds()? };
        let is_held = |name: &&String| holds.iter().any(|hold| hold.name == self.plain_name(name));
        let held = names.filter(is_held).map(String::as_str).collect::<Vec<_>>().join(", ");
        Ok((!held.is_empty()).then(|| {
            format!(
                "The following package(s) could not be updated because they are being held: {held}. Set 'update_holds' \
                 to True to temporarily unhold these packages so that they can be updated."
            )
        }))
    }

    fn action(&self, step: &Step, inventory: &Inventory, reinstall: bool) -> Action {
        let Some(installed) = inventory.installed.get(self.plain_name(&step.name)) else { return Action::Install };
        let Some(wanted) = &step.version else { return if reinstall { Action::Reinstall } else { Action::Install } };
        let has_epoch = wanted.contains(':') || step.file.is_some() || self.manager == Manager::Apt;
        let order = |it: &String| self.manager.compare(wanted, if has_epoch { it } else { without_epoch(it) });
        if reinstall && installed.iter().any(|version| order(version).is_eq()) {
            Action::Reinstall
        } else if installed.iter().all(|version| order(version).is_lt()) {
            Action::Downgrade
        } else {
            Action::Install
        }
    }

    /// The names and versions are the database's own.
    pub fn remove(&self, host: &Host, targets: &[Want], purge: bool, changes: &mut Map) -> Result<()> {
        let step = |it: &Want| Step { name: it.name.clone(), version: it.version.clone(), file: None };
        let steps: Vec<_> = targets.iter().map(step).collect();
        let old = self.inventory()?;
        let complaint = self.complaint_of(host, self.backend().remove(self, &steps, purge));
        let new = self.inventory()?;
        *changes = difference(&old.present(), &new.present());
        if purge && self.manager == Manager::Apt {
            *changes = map! { "removed" => difference(&old.removed, &new.removed), "installed" => changes.clone() };
        }
        self.failure("removing package(s)", complaint?.into_iter().collect())
    }

    /// Of these packages, or of all.
    pub fn upgrade(&self, host: &Host, names: &[String], changes: &mut Map) -> Result<()> {
        names.iter().try_for_each(|name| require_name(name))?;
        self.transact(host, self.backend().upgrade(self, names), "upgrading packages", changes)
    }

    pub(super) fn transact(&self, host: &Host, tool: Tool, doing: &str, changes: &mut Map) -> Result<()> {
        let old = self.inventory()?;
        let complaint = self.complaint_of(host, tool);
        *changes = difference(&old.installed, &self.inventory()?.installed);
        self.failure(doing, complaint?.into_iter().collect())
    }

    pub fn hold(&self, host: &Host, want: &Want) -> Result<()> {
        want.require_valid()?;
        if want.name.contains(char::is_whitespace) {
            return Err(Error::execution(format!("'{}' is not the name of a package", want.name)));
        }
        if self.hold_on(&want.name)?.is_some() {
            return Ok(());
        }
        let reply = self.perform(host, self.backend().hold(self, want)?)?;
        let unable = || Error::execution(format!("Package {} was unable to be held: {}", want.name, reply.complaint()));
        self.hold_on(&want.name)?.map(drop).ok_or_else(unable)
    }

    pub fn unhold(&self, host: &Host, hold: &Hold) -> Result<()> {
        let reply = self.perform(host, self.backend().unhold(self, hold)?)?;
        if self.holds()?.contains(hold) {
            return Err(Error::execution(format!(
                "Package {} was unable to be unheld: {}",
                hold.name,
                reply.complaint()
            )));
        }
        Ok(())
    }

    /// Takes back dpkg's mark on a package that is to be purged.
    pub fn unpurge(&self, host: &Host, name: &str) -> Result<()> {
        self.perform(host, dpkg::select(name, "install"))?.checked().map(drop)
    }

    pub(super) fn perform(&self, host: &Host, tool: Tool) -> Result<Reply> {
        let tool = self.options.environment.iter().fold(tool, |tool, (name, value)| tool.env(name, value));
        let tool = tool.with(|command| (command.timeout, command.show) = (self.options.timeout, self.show.clone()));
        self.memo.inventory.take();
        self.noting(host, || {
            let reply = self.when_unlocked(|| host.perform(tool.clone()));
            self.memo.inventory.take();
            reply
        })
    }

    fn complaint_of(&self, host: &Host, tool: Tool) -> Result<Option<String>> {
        let reply = self.perform(host, tool.with(|command| command.must_finish = true))?;
        Ok(match reply.complaint() {
            _ if self.backend().has_succeeded(&reply) => None,
            "" => Some(format!("The package manager ended with status {}", reply.status)),
            complaint => Some(complaint.into()),
        })
    }

    fn failure(&self, doing: &str, errors: Vec<String>) -> Result<()> {
        if errors.is_empty() {
            return Ok(());
        }
        let heading = if self.manager == Manager::Dnf { "Error occurred" } else { "Problem encountered" };
        let items: String = errors.iter().map(|error| format!("\n    - {}", error.replace('\n', "\n      "))).collect();
        Err(Error::execution(format!("{heading} {doing}. Additional info follows:\n\nerrors:{items}"))
            .because(Cause::ToolFailed))
    }
}
