//! `pip.*` states.

use super::functions::{Installation, Python, Session, items, upgrade};
use super::system::Pip;
use super::system::requirement::{Requirement, Version, normalize};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, Outcome, Probe, State, Unsupported, states};
use crate::host::Reply;
use crate::modules::git::system::redacted;

states! {
    /// Have Python packages installed.
    ///
    /// Example:
    ///
    ///     requests:
    ///       pip.installed:
    ///         - bin_env: /srv/app/venv
    struct Installed as "pip.installed" {
        /// A requirement, such as `django >= 4, < 5`, or the path or address of a package.
        name: String,
        /// Several of those, in place of `name`.
        pkgs: Value = None,
        /// An older name for `bin_env`.
        pip_bin: Option<String> = None,
        installation: Installation,
        _repo: Ignored = None,
        _env: Unsupported = None,
        /// Ignored, as in Salt.
        _kwargs: Keywords,
    }

    /// Have a Python package removed.
    struct Removed as "pip.removed" {
        /// The package.
        name: String,
        session: Session,
    }

    /// Have every Python package at its newest version.
    struct Uptodate as "pip.uptodate" {
        _name: Ignored,
        python: Python,
    }
}

fn fail<T>(comment: impl Into<String>) -> Result<T> {
    Err(Error::execution(comment))
}

fn complaint(reply: &Reply) -> String {
    format!("Error: {} {}", reply.stdout, reply.stderr)
}

struct PipPlan {
    pip: Pip,
    /// The versions before.
    old: Map,
    /// Empty where requirements files or editable projects are to be installed.
    unmet: Vec<Requirement>,
    /// A line for each requirement that is met.
    met: String,
}

impl Installed {
    fn texts(&self) -> Result<Vec<String>> {
        let text = |item: &Value| match item.as_map().and_then(Map::first) {
            Some((name, bounds)) => format!("{name} {bounds}"),
            None => item.to_string(),
        };
        match &self.pkgs {
            Value::List(items) => Ok(items.iter().map(text).collect()),
            other if other.is_truthy() => fail("pkgs argument must be formatted as a list"),
            _ => Ok(vec![self.name.clone()]),
        }
    }

    fn requirements(&self) -> Option<&Value> {
        Some(&self.installation.session.requirements).filter(|files| files.is_truthy())
    }

    fn editable(&self) -> Option<String> {
        Some(redacted(&self.installation.editable.as_ref()?.0.join(", "))).filter(|projects| !projects.is_empty())
    }

    fn is_forced(&self) -> bool {
        self.installation.force_reinstall || self.installation.ignore_installed
    }

    fn is_met(&self, probe: &Probe, pip: &Pip, wanted: &Requirement, installed: &Map) -> Result<bool> {
        let now = installed.get(wanted.name.as_str()).map(Value::to_string);
        let Some(now) = now.filter(|now| !self.is_forced() && wanted.allows(now)) else { return Ok(false) };
        if !self.installation.upgrade || wanted.is_direct {
            return Ok(!self.installation.upgrade || wanted.text.ends_with(".whl"));
        }
        let offered = self.installation.versions(probe, pip, &wanted.name, wanted.names_a_prerelease())?;
        let is_better = |version: &String| wanted.allows(version) && Version::parse(version) > Version::parse(&now);
        Ok(offered.is_some_and(|versions| !versions.iter().any(is_better)))
    }

    fn install_files(&self, plan: &PipPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (reply, mut parts) = (self.installation.run(cx, &plan.pip, &[])?, Vec::new());
        let new = plan.pip.installed(self.installation.target.as_deref())?;
        let has_changed = new != plan.old || reply.stdout.contains("Successfully installed");
        if let Some(files) = self.requirements() {
            changes.extend(has_changed.then(|| ("requirements".into(), true.into())));
            parts.push(match (reply.succeeded(), has_changed) {
                (false, _) => format!("Unable to process requirements file \"{files}\""),
                (_, true) => format!("Successfully processed requirements file {files}."),
                (_, false) => "Requirements were already installed.".into(),
            });
        }
        if let Some(projects) = self.editable() {
            changes.extend(reply.succeeded().then(|| ("editable".into(), true.into())));
            let verb = if reply.succeeded() { "Package successfully installed" } else { "Unable to install" };
            parts.push(format!("{verb} from VCS checkout {projects}."));
        }
        if reply.succeeded() { Ok(parts.join(" ")) } else { fail(format!("{} {}", parts.join(" "), complaint(&reply))) }
    }
}

impl State for Installed {
    type Plan = PipPlan;

    fn check(&self, probe: &Probe) -> Result<Check<PipPlan>> {
        let (it, texts) = (&self.installation, self.texts()?);
        if let Some(user) =
            it.session.python.user.as_ref().filter(|user| !user.is_empty() && probe.host().user(user).is_none())
        {
            return Err(Error::absent(format!("User {user} does not exist")));
        }
        let from_files = self.requirements().is_some() || self.editable().is_some();
        let wanted =
            texts.iter().filter(|_| !from_files).map(|text| Requirement::parse(text)).collect::<Result<Vec<_>>>()?;
        let failure = |error: Error| error.at(format!("Error installing '{}'", redacted(&self.name)));
        let pip = it.session.python.pip(probe.host(), self.pip_bin.as_deref()).map_err(failure)?;
        let old = pip.installed(it.target.as_deref()).map_err(failure)?;
        let (mut unmet, mut met) = (Vec::new(), String::new());
        for requirement in wanted {
            if self.is_met(probe, &pip, &requirement, &old)? {
                met += &format!("Python package {} was already installed\n", redacted(&requirement.text));
            } else {
                unmet.push(requirement);
            }
        }
        let comment = if from_files {
            let files = self.requirements().map(|files| format!("Requirements file '{files}' will be processed."));
            let projects = self.editable().map(|projects| {
                format!(
                    "Package will be installed in editable mode (i.e. setuptools \"develop mode\") from {projects}."
                )
            });
            files.into_iter().chain(projects).collect::<Vec<_>>().join(" ")
        } else if unmet.is_empty() {
            let newest = if it.upgrade { " and up-to-date" } else { "" };
            return Ok(Check::Satisfied(format!("{met}All specified packages are already installed{newest}")));
        } else if let [only] = &texts[..] {
            format!("Python package {only} is set to be installed")
        } else {
            format!("Python package(s) set to be installed:\n{}", texts.join("\n"))
        };
        Ok(Check::Change(PipPlan { pip, old, unmet, met }, Outcome::pending(redacted(&comment), Map::new())))
    }

    fn apply(&self, plan: PipPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (PipPlan { pip, old, unmet, met }, it) = (&plan, &self.installation);
        if unmet.is_empty() {
            return self.install_files(&plan, cx, changes);
        }
        let texts: Vec<_> = unmet.iter().map(|requirement| requirement.text.clone()).collect();
        let reply = it.run(cx, pip, &texts)?;
        let (new, mut absent) = (pip.installed(it.target.as_deref())?, Vec::new());
        for wanted in unmet {
            let name = wanted.name.as_str();
            let was_redone = reply.succeeded()
                && (self.is_forced() || wanted.is_direct)
                && reply.stdout.contains("Successfully installed");
            match new.get(name) {
                None if name.is_empty() && was_redone => {
                    changes.insert(format!("{}==???", redacted(&wanted.text)).into(), "Installed".into());
                }
                Some(version) if was_redone || old.get(name) != Some(version) => {
                    changes.insert(format!("{name}=={version}").into(), "Installed".into());
                }
                // A marker may rule it out, and an extra argument may send it elsewhere.
                None if !name.is_empty() && !wanted.text.contains(';') && it.session.extra_args.0.is_empty() => {
                    absent.push(name)
                }
                _ => {}
            }
        }
        if !reply.succeeded() {
            fail(format!("{met}Failed to install packages: {}. {}", redacted(&texts.join(", ")), complaint(&reply)))
        } else if !absent.is_empty() {
            fail(format!("{met}pip reported no error, but does not list {} as installed", absent.join(", ")))
        } else {
            Ok(format!("{met}All packages were successfully installed"))
        }
    }

    fn extra_keys(&self) -> Map {
        let texts = self.texts().ok().filter(|texts| !texts.is_empty());
        texts.map(|texts| map! { "name" => redacted(&texts.join(";")) }).unwrap_or_default()
    }

    fn sources(&self) -> Vec<String> {
        items(&self.installation.session.requirements)
    }
}

impl State for Removed {
    type Plan = Pip;

    fn check(&self, probe: &Probe) -> Result<Check<Pip>> {
        let failure = |error: Error| error.at(format!("Error uninstalling '{}'", self.name));
        let pip = self.session.python.pip(probe.host(), None).map_err(failure)?;
        if !pip.installed(None).map_err(failure)?.contains_key(normalize(&self.name).as_str()) {
            return Ok(Check::Satisfied("Package is not installed.".into()));
        }
        Ok(Check::Change(pip, Outcome::pending(format!("Package {} is set to be removed", self.name), Map::new())))
    }

    fn apply(&self, pip: Pip, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let reply =
            self.session.run(cx, &pip, pip.command(&["uninstall", "--yes"]), std::slice::from_ref(&self.name))?;
        if pip.installed(None)?.contains_key(normalize(&self.name).as_str()) {
            return fail(format!("Could not remove package. {}", complaint(&reply)));
        }
        *changes = map! { &self.name => "Removed" };
        Ok("Package was successfully removed.".into())
    }
}

impl State for Uptodate {
    /// With the outdated packages.
    type Plan = (Pip, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let pip = self.python.pip(probe.host(), None)?;
        let outdated = pip.upgrades()?;
        if outdated.is_empty() {
            return Ok(Check::Satisfied("System is already up-to-date.".into()));
        }
        Ok(Check::Change((pip, outdated), Outcome::pending("System update will be performed", Map::new())))
    }

    fn apply(&self, (pip, outdated): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (versions, reply) = upgrade(cx, &pip, &outdated)?;
        if let Some(reply) = reply.filter(|reply| !reply.succeeded()) {
            *changes = versions;
            return fail(redacted(reply.complaint()));
        }
        // Salt puts the whole answer of `pip.upgrade` here.
        changes.extend(
            (!versions.is_empty())
                .then(|| map! { "changes" => versions, "result" => true, "comment" => "" })
                .into_iter()
                .flatten(),
        );
        Ok("Upgrade successful.".into())
    }
}
