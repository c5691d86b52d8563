//! `pkg.group_installed`.

use super::{joined, rehearsal, undecided};
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::pkg::functions::arguments::{Choices, names_of};
use crate::modules::pkg::functions::groups::{Members, absent};
use crate::modules::pkg::functions::refresh_if;
use crate::modules::pkg::system::{Packages, Want};

states! {
    /// dnf: install the mandatory and default packages of a group or an environment.
    pub struct GroupInstalled as "pkg.group_installed", Reads {
        /// Its name or id.
        name: String,
        members: Members,
        /// Refresh the lists first.
        refresh: bool = false,
        choices: Choices,
    }
}

impl GroupInstalled {
    /// What is lacking, and whether some of the group is installed.
    fn survey(&self, packages: &Packages) -> Result<(Vec<Want>, bool)> {
        let group = packages.group(&self.name, true)?;
        let [mandatory, optional, default, _] = &group.members;
        let skipped: Vec<_> = mandatory.iter().filter(|name| self.members.skips(name)).collect();
        if !skipped.is_empty() {
            let names = joined(skipped);
            return Err(Error::execution(format!("The following mandatory packages cannot be skipped: {names}")));
        }
        let all = || mandatory.iter().chain(optional).chain(default);
        Ok((self.members.lacking(packages, &group)?, absent(packages, all())?.len() < all().count()))
    }

    fn comment(&self, words: &str) -> String {
        format!("Group '{}' {words}", self.name)
    }

    fn preview(&self, cx: &Ctx) -> Result<Outcome> {
        let pending = |words| Outcome::pending(self.comment(words), Map::new());
        Ok(match self.survey(&self.choices.packages(&Probe::new(cx))?)? {
            (wants, _) if wants.is_empty() => Outcome::settled(true, self.comment("is already installed"), Map::new()),
            (_, true) => pending("is partially installed and will be updated"),
            (_, false) => pending("will be installed"),
        })
    }
}

impl State for GroupInstalled {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(undecided())
    }

    fn dry_run(&self, _: &Self::Plan, cx: &Ctx) -> Option<Outcome> {
        rehearsal(self.preview(cx))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        refresh_if(self.refresh, cx, &packages)?;
        let (wants, is_partial) = self.survey(&packages)?;
        if wants.is_empty() {
            return Ok(self.comment("is already installed"));
        }
        packages.install(cx.host(), (&wants, &[]), false, changes)?;
        let failed = absent(&packages, &names_of(&wants))?;
        if !failed.is_empty() {
            return Err(Error::execution(format!("Failed to install the following packages: {}", joined(failed))));
        }
        Ok(self.comment(if is_partial { "was updated" } else { "was installed" }))
    }
}
