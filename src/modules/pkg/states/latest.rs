//! `pkg.latest` and `pkg.uptodate`.

use super::{
    NONE_TO_INSTALL, WHILE_INSTALLING, change, in_dry_run, is_empty_list, is_refresh_due, joined, note_wanted_packages,
    rehearsal, sorted_names, undecided, verdict, with_others_removed,
};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, states};
use crate::modules::pkg::functions::arguments::{Choices, read_list, wanted};
use crate::modules::pkg::functions::refresh_if;
use crate::modules::pkg::system::{Candidates, Manager, Packages, Transaction, Want};

states! {
    /// Install packages, or upgrade them to what the repositories have.
    ///
    /// Example:
    ///
    ///     openssl:
    ///       pkg.latest:
    ///         - refresh: True
    pub struct Latest as "pkg.latest", Reads {
        /// The package.
        name: String,
        /// In place of `name`: a list of names.
        pkgs: Value = None,
        /// Whether to refresh the lists first. Unless given, they are refreshed once in a run.
        refresh: Value = None,
        /// Refused, as in Salt.
        sources: Value = None,
        _watch_flags: Ignored = true,
        choices: Choices,
    }

    /// Upgrade every package, or those listed.
    pub struct Uptodate as "pkg.uptodate", Reads {
        _name: Ignored,
        /// Refresh the lists first.
        refresh: bool = false,
        /// Only the packages in this list.
        pkgs: Value = None,
        choices: Choices,
    }
}

const MOST_NAMED: usize = 10;

fn while_checking(error: Error) -> Error {
    error.at("An error was encountered while checking the newest available version of package(s)")
}

fn shown_version(packages: &Packages, name: &str) -> Result<String> {
    Ok(packages.versions(name)?.join(","))
}

impl Latest {
    /// The packages that have a newer version, and the others.
    fn survey(&self, packages: &Packages) -> Result<(Candidates, Vec<String>)> {
        let mut names = sorted_names(&wanted(&self.name, None, &self.pkgs)?);
        let newer = packages.newer(&names).map_err(while_checking)?;
        names.retain(|name| !newer.contains_key(name));
        let mut problems = Vec::new();
        for name in &names {
            problems.extend(packages.versions(name)?.is_empty().then(|| format!("No information found for '{name}'.")));
        }
        verdict(problems.is_empty(), problems.join(" ")).map(|_| (newer, names))
    }

    fn preview(&self, cx: &Ctx) -> Result<Outcome> {
        let packages = in_dry_run(&self.choices, is_refresh_due(&self.refresh, cx), cx).map_err(while_checking)?;
        let (newer, current) = self.survey(&packages)?;
        packages.require_whole_refresh()?;
        if newer.is_empty() {
            return Ok(Outcome::settled(true, all_current(&current), Map::new()));
        }
        packages.refusal_of_holds(newer.keys())?.map_or(Ok(()), |why| Err(Error::execution(why)))?;
        let mut comment = format!("The following packages would be installed/upgraded: {}", joined(newer.keys()));
        if current.len() > MOST_NAMED {
            comment += &format!("\n{} packages are already up-to-date", current.len());
        } else if !current.is_empty() {
            let shown = current.iter().map(|name| Ok(format!("{name} ({})", shown_version(&packages, name)?)));
            let shown = joined(shown.collect::<Result<Vec<_>>>()?);
            comment += &format!("\nThe following packages are already up-to-date: {shown}");
        }
        // Salt names the new version only with apt.
        let new = |version| if packages.manager == Manager::Apt { version } else { "installed" };
        let changes =
            newer.iter().map(|(name, version)| Ok(change(name, &shown_version(&packages, name)?, new(version))));
        let preview = Outcome::pending(comment, changes.collect::<Result<_>>()?);
        Ok(with_others_removed(preview, &packages, Transaction::Install, &Vec::from_iter(newer.into_keys())))
    }
}

fn all_current(names: &[String]) -> String {
    match names {
        [only] => format!("Package {only} is already up-to-date"),
        _ if names.len() > MOST_NAMED => format!("All {} packages are up-to-date.", names.len()),
        _ => format!("All packages are up-to-date ({}).", joined(names)),
    }
}

impl State for Latest {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        note_wanted_packages(probe);
        if self.sources.is_truthy() {
            return Err(Error::execution("The \"sources\" parameter is not supported."));
        }
        Ok(if is_empty_list(&self.pkgs) { Check::Satisfied(NONE_TO_INSTALL.into()) } else { undecided() })
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        rehearsal(self.preview(cx))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let packages = self.choices.packages(&Probe::new(cx))?;
        let names = sorted_names(&wanted(&self.name, None, &self.pkgs)?);
        let is_due = is_refresh_due(&self.refresh, cx) && packages.allows_refresh(&names)?;
        refresh_if(is_due, cx, &packages).map_err(while_checking)?;
        let (newer, current) = self.survey(&packages)?;
        if newer.is_empty() {
            return packages.require_whole_refresh().map(|()| all_current(&current));
        }
        let wants: Vec<_> = newer.keys().map(Want::any).collect();
        self.choices.preseed(cx, &packages)?;
        packages.install(cx.host(), (&wants, &[]), false, changes).map_err(|error| error.at(WHILE_INSTALLING))?;

        let (mut upgraded, mut failed, mut sentences) = (Vec::new(), Vec::new(), Vec::new());
        for (name, version) in &newer {
            let is_there = packages.versions(name)?.iter().any(|it| packages.manager.compare(it, version).is_ge());
            if is_there { &mut upgraded } else { &mut failed }.push(name);
        }
        // One that was current may have made way for another.
        failed.extend(current.iter().filter(|name| packages.versions(name).is_ok_and(|versions| versions.is_empty())));
        sentences.extend(match failed[..] {
            [] => None,
            [only] if changes.is_empty() => Some(format!("Package {only} failed to update.")),
            _ => Some(format!("The following packages failed to update: {}", joined(&failed))),
        });
        if !upgraded.is_empty() {
            sentences
                .push(format!("The following packages were successfully installed/upgraded: {}", joined(upgraded)));
        }
        sentences.extend(match current.len() {
            0 => None,
            1..=MOST_NAMED => Some(format!("The following packages were already up-to-date: {}", joined(&current))),
            count => Some(format!("{count} packages were already up-to-date ")),
        });
        verdict(failed.is_empty(), sentences.join(" "))
            .and_then(|comment| packages.require_whole_refresh().map(|()| comment))
    }
}

const UP_TO_DATE: &str = "System is already up-to-date";

fn with_kept_back(comment: &str, kept_back: &[String]) -> String {
    if kept_back.is_empty() {
        return comment.into();
    }
    let done = if comment == UP_TO_DATE { "There is nothing else to upgrade" } else { comment };
    format!("Kept back, since only dist_upgrade adds or removes packages: {}\n{done}", joined(kept_back))
}

impl Uptodate {
    /// Packages that are named get what they need.
    fn keep_back(&self, packages: &mut Packages) -> Result<Vec<String>> {
        if self.pkgs.is_null() { packages.keep_back() } else { Ok(Vec::new()) }
    }

    fn upgrades(&self, packages: &Packages) -> Result<Candidates> {
        let mut upgrades = packages.upgrades()?;
        if !self.pkgs.is_null() {
            let wants = read_list("pkgs", &self.pkgs)?;
            upgrades.retain(|name, _| wants.iter().any(|want| packages.plain_name(&want.name) == name));
        }
        Ok(upgrades)
    }

    fn preview(&self, cx: &Ctx) -> Result<Outcome> {
        let mut packages = in_dry_run(&self.choices, self.refresh, cx)?;
        packages.require_whole_refresh()?;
        let (kept_back, upgrades) = (self.keep_back(&mut packages)?, self.upgrades(&packages)?);
        if upgrades.is_empty() {
            return Ok(Outcome::settled(true, with_kept_back(UP_TO_DATE, &kept_back), Map::new()));
        }
        let changes = upgrades.iter().map(|(name, new)| Ok(change(name, &shown_version(&packages, name)?, new)));
        let comment = with_kept_back("System update will be performed", &kept_back);
        let preview = Outcome::pending(comment, changes.collect::<Result<_>>()?);
        let names: Vec<_> = upgrades.into_keys().filter(|_| !self.pkgs.is_null()).collect();
        Ok(with_others_removed(preview, &packages, Transaction::Upgrade, &names))
    }
}

impl State for Uptodate {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(undecided())
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        rehearsal(self.preview(cx))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let mut packages = self.choices.packages(&Probe::new(cx))?;
        refresh_if(self.refresh, cx, &packages)?;
        let (kept_back, upgrades) = (self.keep_back(&mut packages)?, self.upgrades(&packages)?);
        if upgrades.is_empty() {
            return packages.require_whole_refresh().map(|()| with_kept_back(UP_TO_DATE, &kept_back));
        }
        let names: Vec<_> = upgrades.into_keys().filter(|_| !self.pkgs.is_null()).collect();
        packages.upgrade(cx.host(), &names, changes)?;
        let missed = joined(names.iter().filter(|name| !changes.contains_key(name.as_str())));
        verdict(missed.is_empty(), format!("The following package(s) failed to update: {missed}"))?;
        packages.require_whole_refresh().map(|()| with_kept_back("Upgrade ran successfully", &kept_back))
    }
}
