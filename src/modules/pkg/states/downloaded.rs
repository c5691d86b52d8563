//! `pkg.downloaded`.

use super::{change, is_empty_list, joined};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::common::Given;
use crate::modules::pkg::functions::arguments::{Choices, names_of, wanted};
use crate::modules::pkg::functions::refresh_if;
use crate::modules::pkg::system::{Packages, Requirement, Want};

states! {
    /// Have the files of packages in the cache of apt, dnf or zypper, and install nothing.
    pub struct Downloaded as "pkg.downloaded", Reads {
        /// The package.
        name: String,
        /// A version, a glob, or conditions such as `>=1.2,<2`.
        version: Given<String> = None,
        /// In place of `name`: a list of names, each alone or as `NAME: VERSION`.
        pkgs: Value = None,
        /// Refresh the lists before downloading.
        refresh: bool = false,
        choices: Choices,
    }
}

fn lacking(packages: &Packages, mut wants: Vec<Want>) -> Result<Vec<Want>> {
    let downloads = packages.downloads(&names_of(&wants))?;
    wants.retain(|want| {
        let requirement = want.version.as_deref().map(|text| Requirement::new(text, packages.options.ignore_epoch));
        let mut versions = downloads.get(packages.plain_name(&want.name)).into_iter().flat_map(|all| all.keys());
        !versions.any(|version| requirement.as_ref().is_none_or(|it| it.is_met_by(version, packages.manager)))
    });
    Ok(wants)
}

impl State for Downloaded {
    type Plan = Vec<Want>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<Want>>> {
        if is_empty_list(&self.pkgs) {
            return Ok(Check::Satisfied("No packages to download provided".into()));
        }
        let wants = wanted(&self.name, self.version.0.as_deref(), &self.pkgs)?;
        wants.iter().try_for_each(Want::require_valid)?;
        let more = if wants.iter().any(|want| want.version.is_some()) { " (matching specified versions)" } else { "" };
        let wants = lacking(&self.choices.packages(probe)?, wants)?;
        if wants.is_empty() {
            return Ok(Check::Satisfied(format!("All specified packages{more} are already downloaded")));
        }
        let comment = format!("The following packages would be downloaded: {}", joined(names_of(&wants)));
        Ok(Check::Change(wants, Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, mut wants: Vec<Want>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (mut packages, names) = (self.choices.packages(&Probe::new(cx))?, names_of(&wants));
        packages.options.download_only = true;
        refresh_if(self.refresh, cx, &packages)?;
        let old = packages.downloads(&names)?;
        // A manager downloads what is installed already only to install it again.
        let outcome = [false, true].into_iter().try_for_each(|reinstall| {
            packages.install(cx.host(), (&wants, &[]), reinstall, &mut Map::new())?;
            lacking(&packages, std::mem::take(&mut wants)).map(|rest| wants = rest)
        });
        for (name, versions) in &packages.downloads(&names)? {
            let (old, new) = (joined(old.get(name).into_iter().flat_map(|old| old.keys())), joined(versions.keys()));
            changes.extend((old != new).then(|| change(name, &old, &new)));
        }
        outcome?;
        if !wants.is_empty() {
            return Err(Error::execution(format!("The following packages failed to download: {}", joined(&wants))));
        }
        Ok(format!("Packages downloaded: {}", joined(names)))
    }
}
