//! The functions for dnf's and yum's groups of packages.

use std::collections::BTreeSet;

use super::arguments::Choices;
use super::change::reporting;
use super::refresh_if;
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Probe, Unsupported, Words, functions};
use crate::modules::pkg::system::groups::{Group, KINDS};
use crate::modules::pkg::system::{Packages, Want};

functions! {
    /// dnf: list the groups and environments, installed and available.
    struct GroupList as "pkg.group_list" => group_list {}

    /// dnf: describe a group, with its mandatory, default, optional and conditional members.
    struct GroupInfo as "pkg.group_info" => group_info {
        /// Its name or id.
        name: String,
        /// For an environment, give the packages of its groups.
        expand: bool = false,
        _ignore_groups: Unsupported = None,
        choices: Choices,
    }

    /// dnf: tell which of a group's packages are installed.
    struct GroupDiff as "pkg.group_diff" => group_diff {
        /// Its name or id.
        name: String,
        choices: Choices,
    }

    pub struct Members {
        /// Default packages to leave out.
        skip: Option<Words> = None,
        /// Further packages to install.
        include: Option<Words> = None,
    }

    /// dnf: install the mandatory and default packages of groups. Return `old` and `new` for each that changed.
    struct GroupInstall as "pkg.group_install" | "pkg.groupinstall" => group_install {
        /// Their names or ids.
        name: Words,
        members: Members,
        /// Refresh the lists first.
        refresh: bool = false,
        choices: Choices,
    }
}

impl Members {
    pub fn skips(&self, name: &String) -> bool {
        self.skip.as_ref().is_some_and(|skip| skip.0.contains(name))
    }

    pub fn includes(&self) -> impl Iterator<Item = &String> {
        self.include.iter().flat_map(|include| &include.0)
    }

    /// What has yet to be installed. Groups also list packages of other architectures, which no repository has; a
    /// default one of those is passed over, as dnf does.
    pub fn lacking(&self, packages: &Packages, group: &Group) -> Result<Vec<Want>> {
        let [mandatory, _, default, _] = &group.members;
        let default = absent(packages, default.iter().filter(|name| !self.skips(name)))?;
        let mut names = packages.candidates(&default)?.into_keys().collect::<BTreeSet<_>>();
        names.extend(absent(packages, mandatory.iter().chain(self.includes()))?);
        Ok(names.into_iter().map(Want::any).collect())
    }
}

pub fn absent<'n>(packages: &Packages, names: impl IntoIterator<Item = &'n String>) -> Result<Vec<String>> {
    let absent = |name: &String| Ok(packages.versions(name)?.is_empty().then(|| name.clone()));
    names.into_iter().filter_map(|name| absent(name).transpose()).collect()
}

fn group_list(_: GroupList, cx: &Ctx) -> Result<Map> {
    super::packages(&Probe::new(cx))?.groups()
}

fn group_info(args: GroupInfo, cx: &Ctx) -> Result<Map> {
    let group = args.choices.packages(&Probe::new(cx))?.group(&args.name, args.expand)?;
    let kind = if group.is_environment { "environment group" } else { "package group" };
    let members = KINDS.into_iter().zip(group.members).map(|(kind, names)| (kind.into(), Value::from_iter(names)));
    let rest = map! { "type" => kind, "group" => group.title, "id" => group.id, "description" => group.description };
    Ok(members.chain(rest).collect())
}

fn group_diff(args: GroupDiff, cx: &Ctx) -> Result<Map> {
    let (packages, mut all) = (args.choices.packages(&Probe::new(cx))?, Map::new());
    for (kind, names) in KINDS.into_iter().zip(packages.group(&args.name, true)?.members) {
        let absent = absent(&packages, &names)?;
        let installed: Value = names.iter().filter(|name| !absent.contains(name)).collect();
        all.insert(kind.into(), map! { "installed" => installed, "not installed" => absent }.into());
    }
    Ok(all)
}

fn group_install(args: GroupInstall, cx: &Ctx) -> Result<Map> {
    let (packages, mut wants) = (args.choices.packages(&Probe::new(cx))?, Vec::new());
    refresh_if(args.refresh, cx, &packages)?;
    for name in &args.name.0 {
        wants.extend(args.members.lacking(&packages, &packages.group(name, true)?)?);
    }
    reporting(|changes| packages.install(cx.host(), (&wants, &[]), false, changes))
}
