//! `pkg.held` and `pkg.unheld`.

use super::{is_empty_list, verdict};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, states};
use crate::modules::pkg::functions::arguments::wanted;
use crate::modules::pkg::functions::hold::{compare_hold, report, set_hold};
use crate::modules::pkg::functions::packages;
use crate::modules::pkg::system::{Manager, Packages, Want};

states! {
    pub struct Targets {
        /// The package.
        name: String,
        /// zypper: the version that the hold is for.
        version: Option<String> = None,
        /// In place of `name`: a list of names, each alone or as `NAME: VERSION`.
        pkgs: Value = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// apt, dnf, zypper: keep packages at their versions.
    pub struct Held as "pkg.held", Reads {
        targets: Targets,
        /// Lift every other hold.
        replace: bool = false,
    }

    /// Lift the holds on packages.
    pub struct Unheld as "pkg.unheld", Reads {
        targets: Targets,
        /// Lift every hold.
        all: bool = false,
    }
}

pub enum Step {
    Hold(Want),
    /// For another version.
    HoldAnew(Want),
    Lift(Want),
}

impl Targets {
    fn wants(&self) -> Result<Vec<Want>> {
        if is_empty_list(&self.pkgs) { Ok(Vec::new()) } else { wanted(&self.name, self.version.as_deref(), &self.pkgs) }
    }
}

/// Salt's dry run gives these states no changes and the result True.
fn plan(steps: Vec<Step>) -> Check<Vec<Step>> {
    let line = |step: &Step| {
        let (words, want) = match step {
            Step::Hold(want) => (" would be held", want),
            Step::HoldAnew(want) => ("'s hold rule would be updated", want),
            Step::Lift(want) => (" would be unheld", want),
        };
        let version = want.version.as_ref().map(|version| format!(" (version = {version})")).unwrap_or_default();
        format!("The following package{words}: {}{version}", want.name)
    };
    if steps.is_empty() {
        return Check::Satisfied("No changes made".into());
    }
    let comment = steps.iter().map(line).collect::<Vec<_>>().join("\n");
    Check::Change(
        steps,
        Outcome { extra: map! { Outcome::DRIFTED => true }, ..Outcome::settled(true, comment, Map::new()) },
    )
}

fn take(steps: Vec<Step>, cx: &Ctx, changes: &mut Map) -> Result<String> {
    let (packages, mut lines, mut has_succeeded) = (packages(&Probe::new(cx))?, Vec::new(), true);
    let set = |want: &Want, hold| set_hold(&packages, cx.host(), want, hold);
    for step in &steps {
        let (want, outcome, words) = match step {
            Step::Hold(want) => (want, set(want, true)?, Some("is now being held")),
            Step::HoldAnew(want) => match set(&Want::any(&want.name), false)? {
                lifted if lifted.result == Some(true) => (want, set(want, true)?, Some("was updated with hold rule")),
                failure => (want, failure, None),
            },
            Step::Lift(want) => (want, set(&Want::any(&want.name), false)?, None),
        };
        let is_done = outcome.result == Some(true);
        let words = words.filter(|_| is_done).map(|words| format!("Package {} {words}", want.name));
        lines.push(words.unwrap_or_else(|| outcome.comment.clone()));
        changes.extend(is_done.then(|| report(&want.name, outcome)));
        has_succeeded &= is_done;
    }
    verdict(has_succeeded, lines.join("\n"))
}

fn named<'w>(wants: &'w [Want], packages: &Packages, name: &str) -> Option<&'w Want> {
    wants.iter().find(|want| packages.plain_name(&want.name) == name)
}

impl State for Held {
    type Plan = Vec<Step>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<Step>>> {
        let wants = self.targets.wants()?;
        if wants.is_empty() && !self.replace {
            return Ok(Check::Satisfied("No packages to be held provided".into()));
        }
        let (packages, mut steps) = (packages(probe)?, Vec::new());
        for want in &wants {
            want.require_valid()?;
            compare_hold(&packages, &want.name, true)?;
            steps.extend(match packages.hold_on(&want.name)? {
                None => Some(Step::Hold(want.clone())),
                Some(hold) if packages.manager == Manager::Zypper && hold.version != want.version => {
                    Some(Step::HoldAnew(want.clone()))
                }
                Some(_) => None,
            });
        }
        let others =
            packages.holds()?.into_iter().filter(|it| self.replace && named(&wants, &packages, &it.name).is_none());
        steps.extend(others.map(|hold| Step::Lift(Want::any(hold.name))));
        Ok(plan(steps))
    }

    fn apply(&self, steps: Vec<Step>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        take(steps, cx, changes)
    }
}

impl State for Unheld {
    type Plan = Vec<Step>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<Step>>> {
        let wants = self.targets.wants()?;
        if wants.is_empty() && !self.all {
            return Ok(Check::Satisfied("No packages to be unheld provided".into()));
        }
        let (packages, mut steps) = (packages(probe)?, Vec::new());
        for hold in packages.holds()? {
            let want = named(&wants, &packages, &hold.name);
            if self.all || want.is_some_and(|want| hold.version.is_none() || hold.version == want.version) {
                let version = hold.version.filter(|_| want.is_some_and(|want| want.version.is_some()));
                steps.push(Step::Lift(Want { name: hold.name, version }));
            }
        }
        Ok(plan(steps))
    }

    fn apply(&self, steps: Vec<Step>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        take(steps, cx, changes)
    }
}
