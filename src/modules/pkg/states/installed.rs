//! `pkg.installed`.

use super::{
    NONE_TO_INSTALL, change, in_dry_run, is_empty_list, is_refresh_due, joined, note_wanted_packages, rehearsal,
    undecided, verdict, while_installing,
};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, Unsupported, states};
use crate::modules::common::Given;
use crate::modules::pkg::functions::arguments::{Choices, names_of, read_list, shown_source, wanted};
use crate::modules::pkg::functions::hold::{compare_hold, set_hold};
use crate::modules::pkg::functions::refresh_if;
use crate::modules::pkg::system::{
    Manager, Options, PackageFile, Packages, Requirement, Transaction, Want, require_name,
};

states! {
    /// Install packages, or bring them to a version.
    ///
    /// Example:
    ///
    ///     tools:
    ///       pkg.installed:
    ///         - pkgs: [curl, git]
    pub struct Installed as "pkg.installed", Reads {
        /// The package.
        name: String,
        /// A version, a glob, conditions such as `>=1.2,<2`, or `latest`.
        version: Given<String> = None,
        /// In place of `name`: a list of names, each alone or as `NAME: VERSION`.
        pkgs: Value = None,
        /// In place of `name`: a list of `NAME: SOURCE`, each a `salt://`, http(s) or local package file.
        sources: Value = None,
        /// Whether to refresh the lists before installing. Unless given, the run's first installation does.
        refresh: Value = None,
        /// Accept a newer version than the one given.
        allow_updates: bool = false,
        /// Install again what is there already.
        reinstall: bool = false,
        /// Whether the packages are held afterwards; as they are unless given.
        hold: Value = None,
        _skip_suggestions: Ignored = false,
        _pkg_verify: Unsupported = false,
        _beacon: Unsupported = false,
        choices: Choices,
    }
}

/// How the wanted packages stand. For `sources`, a want's version is its source.
#[derive(Default)]
struct Survey {
    wants: Vec<Want>,
    to_install: Vec<Want>,
    to_reinstall: Vec<Want>,
    /// Installed, but marked for dpkg to purge.
    to_unpurge: Vec<String>,
    /// The sources that had to be read and are to be installed, by the name wanted.
    files: Vec<(String, PackageFile)>,
    has_compared_versions: bool,
}

fn is_latest(want: &Want) -> bool {
    want.version.as_deref() == Some("latest")
}

impl Survey {
    fn is_idle(&self) -> bool {
        self.to_install.is_empty() && self.to_reinstall.is_empty() && self.to_unpurge.is_empty()
    }
}

impl Installed {
    fn has_sources(&self) -> bool {
        self.sources.is_truthy()
    }

    fn wants(&self) -> Result<Vec<Want>> {
        match (self.pkgs.is_truthy(), self.has_sources()) {
            (true, true) => Err(Error::execution("Only one of \"pkgs\" and \"sources\" is permitted.")),
            (_, true) => read_list("sources", &self.sources),
            _ => wanted(&self.name, self.version.0.as_deref(), &self.pkgs),
        }
    }

    fn shown(&self, want: &Want) -> String {
        if self.has_sources() { want.name.clone() } else { want.to_string() }
    }

    fn wanted_hold(&self, packages: &Packages) -> Option<bool> {
        let has_holds = !matches!(packages.manager, Manager::Pacman | Manager::Apk);
        Some(self.hold.is_truthy()).filter(|hold| !self.hold.is_null() && (*hold || has_holds))
    }

    /// A state that says whether its packages are held may also move them, as under Salt with apt.
    fn with_own_holds(&self, mut packages: Packages) -> Packages {
        let manages_hold = !self.hold.is_null() && packages.manager == Manager::Apt && !self.has_sources();
        packages.options.update_holds = self.choices.update_holds.unwrap_or(manages_hold);
        packages
    }

    /// `fetch` gives a source's file.
    fn survey(
        &self,
        packages: &Packages,
        mut wants: Vec<Want>,
        fetch: &dyn Fn(&str) -> Result<Option<PackageFile>>,
    ) -> Result<Survey> {
        let floating: Vec<_> = wants.iter().filter(|want| is_latest(want)).map(|want| want.name.clone()).collect();
        let mut newer = packages.newer(&floating)?;
        for want in wants.iter_mut().filter(|want| is_latest(want)) {
            want.version = newer.remove(&want.name).or(packages.versions(&want.name)?.pop());
        }
        let (mut survey, inventory) = (Survey::default(), packages.inventory()?);
        for want in &wants {
            let (versions, plain) = (packages.versions(&want.name)?, packages.plain_name(&want.name));
            let is_met = |it: Requirement| versions.iter().any(|version| it.is_met_by(version, packages.manager));
            if versions.is_empty() {
                if self.has_sources() { require_name(&want.name) } else { want.require_valid() }?;
                survey.to_install.push(want.clone());
                continue;
            }
            if inventory.selections.get(plain).is_some_and(|selection| selection == "purge") {
                survey.to_unpurge.push(plain.into());
            }
            match &want.version {
                _ if self.reinstall => survey.to_reinstall.push(want.clone()),
                None => {}
                Some(source) if self.has_sources() => {
                    let failure = format!("Unable to cache {}", shown_source(source));
                    let file = fetch(source).and_then(|file| file.ok_or_else(|| Error::execution("file not found")));
                    let file = file.map_err(|error| error.at(failure))?;
                    if !is_met(Requirement::new(&file.version, packages.options.ignore_epoch)) {
                        survey.to_install.push(want.clone());
                        survey.files.push((want.name.clone(), file));
                    }
                }
                Some(version) => {
                    let requirement = Requirement::new(version, packages.options.ignore_epoch);
                    survey.has_compared_versions = true;
                    if !is_met(if self.allow_updates { requirement.or_newer() } else { requirement }) {
                        survey.to_install.push(want.clone());
                    }
                }
            }
        }
        Ok(Survey { wants, ..survey })
    }

    fn full_survey(&self, cx: &Ctx, packages: &Packages, wants: Vec<Want>) -> Result<Survey> {
        self.survey(packages, wants, &|source| self.choices.fetch(cx, packages, source, &cx.saltenv()))
    }

    /// Each package's hold, those that changed first and those that failed last.
    fn holds(
        &self,
        packages: &Packages,
        wants: &[Want],
        step: &dyn Fn(&str, bool) -> Result<Outcome>,
    ) -> Result<Vec<(String, Outcome)>> {
        let Some(hold) = self.wanted_hold(packages) else { return Ok(Vec::new()) };
        let outcomes = wants.iter().map(|want| Ok((want.name.clone(), step(&want.name, hold)?)));
        let mut outcomes = outcomes.collect::<Result<Vec<_>>>()?;
        outcomes.sort_by_key(|(_, outcome)| (outcome.result != Some(true), outcome.changes.is_empty()));
        Ok(outcomes)
    }

    /// The report when there is nothing to install.
    fn at_rest(&self, survey: &Survey, holds: Vec<(String, Outcome)>) -> Outcome {
        let more = if survey.has_compared_versions { " and are at the desired version" } else { "" };
        let mut outcome =
            Outcome::settled(true, format!("All specified packages are already installed{more}"), Map::new());
        for (name, hold) in holds {
            outcome.comment += &format!(".\n{}", hold.comment);
            outcome.result = hold.result;
            outcome.changes.extend((!hold.changes.is_empty()).then(|| (name.into(), hold.changes.into())));
        }
        outcome
    }

    fn preview_at_rest(&self, packages: &Packages, survey: &Survey) -> Result<Outcome> {
        Ok(self.at_rest(survey, self.holds(packages, &survey.wants, &|name, hold| compare_hold(packages, name, hold))?))
    }

    fn preview(&self, cx: &Ctx) -> Result<Outcome> {
        let (wants, is_due) = (self.wants()?, is_refresh_due(&self.refresh, cx));
        let packages = self.with_own_holds(in_dry_run(&self.choices, is_due && wants.iter().any(is_latest), cx)?);
        let survey = self.full_survey(cx, &packages, wants)?;
        if survey.is_idle() {
            return self.preview_at_rest(&packages, &survey);
        }
        let moved = survey.to_install.iter().chain(&survey.to_reinstall).map(|want| &want.name);
        packages.refusal_of_holds(moved)?.map_or(Ok(()), |why| Err(Error::execution(why)))?;
        let (mut lines, mut changes, mut refreshed) = (Vec::new(), Map::new(), None);
        if !survey.to_install.is_empty() {
            let names = names_of(&survey.to_install);
            lines.push(format!("The following packages would be installed/updated: {}", names.join(", ")));
            changes.extend(names.iter().map(|name| change(name, "", "installed")));
            if !self.has_sources() && packages.can_rehearse() {
                let mut packages = in_dry_run(&self.choices, is_due, cx)?;
                // An earlier state may yet add the repository that is named.
                let versions = foreseen(&packages, &survey.to_install).or_else(|_| {
                    packages.options = Options::default();
                    foreseen(&packages, &survey.to_install)
                });
                changes.extend(versions.unwrap_or_default());
                refreshed = Some(packages);
            }
        }
        if !survey.to_unpurge.is_empty() {
            lines.push(format!(
                "The following packages would have their selection status changed from 'purge' to 'install': {}",
                survey.to_unpurge.join(", ")
            ));
            changes.extend(survey.to_unpurge.iter().map(|name| change(name, "", "installed")));
        }
        if !survey.to_reinstall.is_empty() {
            let names: Vec<_> = survey.to_reinstall.iter().map(|want| self.shown(want)).collect();
            lines.push(format!("The following packages would be reinstalled: {}", names.join(", ")));
            changes.extend(names.iter().map(|name| change(name, "", "installed")));
        }
        let (preview, names) = (Outcome::pending(lines.join("\n"), changes), super::sorted_names(&survey.to_install));
        Ok(match refreshed {
            Some(packages) => super::with_others_removed(preview, &packages, Transaction::Install, &names),
            None => preview,
        })
    }

    fn install(
        &self,
        cx: &Ctx,
        packages: &Packages,
        survey: &mut Survey,
        refresh: bool,
        changes: &mut Map,
    ) -> Result<()> {
        let mut wants = [&survey.to_install[..], &survey.to_reinstall].concat();
        if wants.is_empty() {
            return Ok(());
        }
        let (fetched, mut files): (Vec<_>, Vec<_>) = std::mem::take(&mut survey.files).into_iter().unzip();
        if self.has_sources() {
            let rest: Vec<_> = wants.drain(..).filter(|want| !fetched.contains(&want.name)).collect();
            files.extend(self.choices.fetch_all(cx, packages, &rest, &cx.saltenv())?);
        }
        self.choices.preseed(cx, packages)?;
        refresh_if(refresh && packages.allows_refresh(&[])?, cx, packages)?;
        packages.install(cx.host(), (&wants, &files), self.reinstall, changes)
    }

    fn is_in_place(&self, packages: &Packages, survey: &Survey, want: &Want, changes: &Map) -> Result<bool> {
        if self.has_sources() {
            return Ok(!survey.to_install.contains(want) || changes.contains_key(packages.plain_name(&want.name)));
        }
        // apt takes a name of the form `NAME=VERSION`.
        let versions = packages.versions(want.name.split('=').next().unwrap_or_default())?;
        let requirement = want.version.as_deref().map(|text| Requirement::new(text, packages.options.ignore_epoch));
        Ok(versions.iter().any(|it| requirement.as_ref().is_none_or(|wanted| wanted.is_met_by(it, packages.manager))))
    }

    /// Sets the holds, and says from the database what came of each package.
    fn conclude(&self, cx: &Ctx, packages: &Packages, survey: &Survey, changes: &mut Map) -> Result<String> {
        let (mut modified, mut untouched, mut failed, mut hints) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for want in survey.wants.iter().filter(|want| !survey.to_reinstall.contains(want)) {
            match (survey.to_install.contains(want), self.is_in_place(packages, survey, want, changes)?) {
                (true, true) => modified.push(self.shown(want)),
                (false, true) => untouched.push(self.shown(want)),
                (false, false) if !changes.contains_key(packages.plain_name(&want.name)) => {}
                // One that was there may have made way for another.
                (_, false) => {
                    failed.push(self.shown(want));
                    hints.extend(virtual_hint(packages, &want.name)?);
                }
            }
        }
        let was_reinstalled = |want: &Want| changes.contains_key(packages.plain_name(&want.name));
        let reinstalls: Vec<_> = survey.to_reinstall.iter().map(|want| (want, was_reinstalled(want))).collect();
        let holds =
            self.holds(packages, &survey.wants, &|name, hold| set_hold(packages, cx.host(), &Want::any(name), hold))?;
        let has_succeeded =
            failed.is_empty() && reinstalls.iter().all(|it| it.1) && holds.iter().all(|it| it.1.result == Some(true));

        let mut lines = Vec::new();
        if !failed.is_empty() {
            lines.push(format!("The following packages failed to install/update: {}", joined(&failed)));
        }
        lines.extend(match joined(&modified) {
            _ if modified.is_empty() => None,
            names if names.len() < 20 => Some(format!("The following packages were installed/updated: {names}")),
            _ => Some(format!("{} installed/updated.", counted(modified.len()))),
        });
        for (name, hold) in holds.iter().filter(|(_, hold)| !hold.changes.is_empty()) {
            lines.push(hold.comment.clone());
            add_hold(changes, name, &hold.changes);
        }
        lines.extend(match untouched.len() {
            0 => None,
            1..=20 => Some(format!("The following packages were already installed: {}", joined(&untouched))),
            count => Some(format!("{} already installed", counted(count))),
        });
        lines.extend(holds.into_iter().filter(|(_, hold)| hold.changes.is_empty()).map(|(_, hold)| hold.comment));
        lines.extend(reinstalls.into_iter().map(|(want, is_done)| match is_done {
            true => format!("Package {} was reinstalled.", self.shown(want)),
            false => format!("Reinstall was not successful for package {}.", self.shown(want)),
        }));
        verdict(has_succeeded, [lines, hints].concat().join("\n"))
    }
}

/// The versions that a dry run can name. Of a version that the user gave, Salt names only one that apt has.
fn foreseen(packages: &Packages, wants: &[Want]) -> Result<Map> {
    let free: Vec<_> = wants.iter().filter(|want| want.version.is_none()).map(|want| want.name.clone()).collect();
    let mut versions = packages.newer(&free)?;
    for want in wants.iter().filter(|_| packages.manager == Manager::Apt) {
        let requirement = want.version.as_deref().map(|text| Requirement::new(text, packages.options.ignore_epoch));
        if let Some(requirement) = requirement.filter(|it| it.pattern().is_some()) {
            versions.extend(packages.best_match(&want.name, &requirement)?.ok().map(|it| (want.name.clone(), it)));
        }
    }
    Ok(versions.iter().map(|(name, version)| change(name, "", version)).collect())
}

fn virtual_hint(packages: &Packages, name: &str) -> Result<Option<String>> {
    let providers = if packages.versions(name)?.is_empty() { packages.providers(name)? } else { Vec::new() };
    let hint =
        || format!("hint: {name} is provided by {}; name that, or set resolve_capabilities: True", joined(&providers));
    Ok((!providers.is_empty()).then(hint))
}

fn counted(count: usize) -> String {
    format!("{count} targeted {}", if count > 1 { "packages were" } else { "package was" })
}

/// Salt writes a hold on a line after the version.
fn add_hold(changes: &mut Map, name: &str, hold: &Map) {
    let word = |key: &str| hold.get(key).map(Value::to_string).unwrap_or_default();
    let Some(Value::Map(change)) = changes.get_mut(name) else {
        changes.insert(name.into(), map! { "new" => word("new") }.into());
        return;
    };
    for (key, value) in change {
        let before = value.to_string();
        *value = format!("{before}{}{}", if before.is_empty() { "" } else { "\n" }, word(&key.to_string())).into();
    }
}

impl State for Installed {
    type Plan = ();
    const REACTS: bool = true;

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        note_wanted_packages(probe);
        if is_empty_list(&self.pkgs) {
            return Ok(Check::Satisfied(NONE_TO_INSTALL.into()));
        }
        let (wants, packages) = (self.wants()?, self.choices.packages(probe)?);
        // A manager without holds refuses before anything is installed.
        self.holds(&packages, &wants[..1], &|name, hold| compare_hold(&packages, name, hold))?;
        if self.has_sources() || wants.iter().any(is_latest) {
            return Ok(undecided());
        }
        let survey = self.survey(&packages, wants, &|_| Ok(None))?;
        let at_rest = survey.is_idle().then(|| self.preview_at_rest(&packages, &survey)).transpose()?;
        Ok(at_rest.filter(|outcome| outcome.result.is_some()).map_or_else(undecided, Check::Settled))
    }

    fn dry_run(&self, (): &(), cx: &Ctx) -> Option<Outcome> {
        rehearsal(self.preview(cx))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (wants, packages) = (self.wants()?, self.with_own_holds(self.choices.packages(&Probe::new(cx))?));
        let floating = super::sorted_names(wants.iter().filter(|want| is_latest(want)));
        let (is_due, needs_lists_first) = (is_refresh_due(&self.refresh, cx), !floating.is_empty());
        refresh_if(is_due && needs_lists_first && packages.allows_refresh(&floating)?, cx, &packages)
            .map_err(while_installing)?;
        let mut survey = self.full_survey(cx, &packages, wants)?;
        if survey.is_idle() {
            let step = |name: &str, hold| set_hold(&packages, cx.host(), &Want::any(name), hold);
            return self.at_rest(&survey, self.holds(&packages, &survey.wants, &step)?).into_applied(changes);
        }
        self.install(cx, &packages, &mut survey, is_due && !needs_lists_first, changes).map_err(while_installing)?;
        if !survey.to_unpurge.is_empty() {
            let mut kept = Map::new();
            for name in &survey.to_unpurge {
                packages.unpurge(cx.host(), name)?;
                kept.extend([change(name, &packages.versions(name)?.join(","), "")]);
            }
            changes.insert("purge_desired".into(), kept.into());
        }
        self.conclude(cx, &packages, &survey, changes)
    }
}
