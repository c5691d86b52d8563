//! `pkg.removed` and `pkg.purged`.

use super::{change, is_empty_list, joined, rehearsal, sorted_names, undecided, with_others_removed};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Outcome, Probe, State, Unsupported, states};
use crate::modules::pkg::functions::arguments::{Choices, wanted};
use crate::modules::pkg::functions::change::removable;
use crate::modules::pkg::system::{Packages, Transaction, Want};

states! {
    pub struct Absence {
        /// The package.
        name: String,
        /// Only if it has this version, or one that matches this glob or conditions such as `<2`.
        version: Option<String> = None,
        /// In place of `name`: a list of names, each alone or as `NAME: VERSION`.
        pkgs: Value = None,
        _beacon: Unsupported = false,
        choices: Choices,
    }

    /// Remove packages.
    ///
    /// Example:
    ///
    ///     telnet:
    ///       pkg.removed
    pub struct Removed as "pkg.removed", Reads {
        absence: Absence,
    }

    /// Remove packages with their configuration files.
    pub struct Purged as "pkg.purged", Reads {
        absence: Absence,
    }
}

fn verb(purge: bool) -> &'static str {
    if purge { "purge" } else { "remove" }
}

impl Absence {
    /// What has to go, and the wanted names for which nothing has to.
    fn survey(&self, packages: &Packages, purge: bool) -> Result<(Vec<Want>, Vec<Want>)> {
        let (mut targets, mut absent) = (Vec::new(), Vec::new());
        for want in wanted(&self.name, self.version.as_deref(), &self.pkgs)? {
            let found = removable(packages, &want, purge)?;
            // Salt takes a glob for a name that is absent. To remove all that it matches would be a surprise.
            if want.name.contains('*') && !found.is_empty() {
                let matches = joined(sorted_names(&found));
                return Err(Error::execution(format!("'{}' is a glob, and matches {matches}", want.name))
                    .hint("name each package, or call the function pkg.remove"));
            }
            absent.extend(found.is_empty().then_some(want));
            targets.extend(found);
        }
        Ok((targets, absent))
    }

    fn check(&self, probe: &Probe, purge: bool) -> Result<Check<()>> {
        let packages = self.choices.packages(probe)?;
        // With an empty list Salt falls back on the state's id, which is rarely meant as a package.
        let (targets, absent) =
            if is_empty_list(&self.pkgs) { Default::default() } else { self.survey(&packages, purge)? };
        if !targets.is_empty() {
            return Ok(undecided());
        }
        if purge {
            return Ok(Check::Satisfied("None of the targeted packages are installed or partially installed".into()));
        }
        let has_other_version = |want: &Want| packages.versions(&want.name).is_ok_and(|versions| !versions.is_empty());
        let is_by_version = absent.iter().filter(|want| want.version.is_some()).any(has_other_version);
        let detail = if is_by_version { " (matching specified versions)" } else { "" };
        Ok(Check::Satisfied(format!("All specified packages{detail} are already absent")))
    }

    fn preview(&self, cx: &Ctx, purge: bool) -> Result<Outcome> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        let (names, done) = (sorted_names(&self.survey(&packages, purge)?.0), format!("{}d", verb(purge)));
        let changes = names.iter().map(|name| change(name, "", &done)).collect();
        let comment = format!("The following packages will be {done}: {}.", joined(&names));
        let transaction = if purge { Transaction::Purge } else { Transaction::Remove };
        Ok(with_others_removed(Outcome::pending(comment, changes), &packages, transaction, &names))
    }

    fn apply(&self, cx: &Ctx, purge: bool, changes: &mut Map) -> Result<String> {
        let (packages, verb) = (self.choices.packages(&Probe::new(cx))?, verb(purge));
        let (targets, absent) = self.survey(&packages, purge)?;
        if !targets.is_empty() {
            packages.remove(cx.host(), &targets, purge, changes)?;
        }
        let left = sorted_names(&self.survey(&packages, purge)?.0);
        if !left.is_empty() {
            return Err(Error::execution(format!("The following packages failed to {verb}: {}.", joined(left))));
        }
        if absent.is_empty() {
            return Ok(format!("All targeted packages were {verb}d."));
        }
        let [absent, gone] = [absent, targets].map(|wants| joined(sorted_names(&wants)));
        Ok(format!("The following packages were not installed: {absent} The following packages were {verb}d: {gone}."))
    }
}

impl State for Removed {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        self.absence.check(probe, false)
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        rehearsal(self.absence.preview(cx, false))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.absence.apply(cx, false, changes)
    }
}

impl State for Purged {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        self.absence.check(probe, true)
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        rehearsal(self.absence.preview(cx, true))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.absence.apply(cx, true, changes)
    }
}
