//! `npm.*` states.

use std::path::PathBuf;

use super::system::{Place, split};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, OneOrMany, Outcome, Probe, State, states};
use crate::modules::common::{Given, not_yet_known};

states! {
    /// Have packages installed.
    struct Installed as "npm.installed", Reads {
        package: Removed,
        /// Several packages, in place of `name`.
        pkgs: OneOrMany<String> = None,
        /// Install them even if they are there.
        force_reinstall: bool = false,
        /// Where they come from.
        registry: Given<String> = None,
        /// Variables for npm.
        env: OneOrMany<Map> = None,
    }

    /// Have no such package.
    struct Removed as "npm.removed", Reads {
        /// The package. To install, it may have `@` and a version.
        name: String,
        /// The project's folder. Without one, packages are global.
        dir: Given<PathBuf> = None,
        /// The user who runs npm.
        user: Given<String> = None,
    }

    /// Have a project's folder hold what its `package.json` asks for.
    struct Bootstrap as "npm.bootstrap", Reads {
        /// The folder.
        name: PathBuf,
        /// The user who runs npm.
        user: Given<String> = None,
        _silent: Ignored = true,
    }
}

impl Removed {
    fn place(&self) -> Place<'_> {
        Place { dir: self.dir.0.as_ref(), user: self.user.0.as_deref(), env: None }
    }
}

impl Installed {
    fn place(&self) -> Place<'_> {
        Place { env: Some(&self.env), ..self.package.place() }
    }

    fn packages(&self) -> &[String] {
        if self.pkgs.0.is_empty() { std::slice::from_ref(&self.package.name) } else { &self.pkgs.0 }
    }
}

/// The installed package that meets it, as `name@version`. A range or a tag is never taken to be met.
fn met_by(package: &str, installed: &Map) -> Option<String> {
    let (name, wanted) = split(package);
    let is_from_there = |about: &Value| {
        about.get("resolved").and_then(Value::as_str).is_some_and(|it| it.split('#').next() == Some(name))
    };
    let (name, about) = installed.iter().find(|(own, about)| own.as_str() == Some(name) || is_from_there(about))?;
    let version = about.get("version")?.as_str()?;
    wanted.is_none_or(|wanted| wanted == version).then(|| format!("{name}@{version}"))
}

impl State for Installed {
    type Plan = Vec<String>;

    fn check(&self, _: &Probe) -> Result<Check<Vec<String>>> {
        let installed = match self.place().list(None, Some(0)) {
            Ok(installed) => installed,
            Err(error) => return Ok(not_yet_known(&error)),
        };
        let met = |package: &String| met_by(package, &installed).filter(|_| !self.force_reinstall);
        let missing: Vec<_> = self.packages().iter().filter(|package| met(package).is_none()).cloned().collect();
        if missing.is_empty() {
            let held: Vec<_> = self.packages().iter().filter_map(met).collect();
            return Ok(Check::Satisfied(format!(
                "Package(s) '{}' satisfied by {}",
                self.packages().join(", "),
                held.join(", ")
            )));
        }
        let comment = format!("NPM package(s) '{}' are set to be installed", missing.join(", "));
        Ok(Check::Change(
            missing.clone(),
            Outcome::pending(comment, map! { "old" => Value::List(Vec::new()), "new" => missing }),
        ))
    }

    fn apply(&self, missing: Vec<String>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (names, installed) =
            (missing.join(", "), self.place().install(cx.host(), &missing, self.registry.0.as_deref(), false));
        installed.map_err(|error| error.at(format_args!("Error installing '{names}'")))?;
        *changes = map! { "old" => Value::List(Vec::new()), "new" => missing };
        Ok(format!("Package(s) '{names}' successfully installed"))
    }
}

impl State for Removed {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let name = &self.name;
        Ok(match self.place().list(None, Some(0)) {
            Ok(all) if all.contains_key(&**name) => {
                Check::Change((), Outcome::pending(format!("Package '{name}' is set to be removed"), Map::new()))
            }
            Ok(_) => Check::Satisfied(format!("Package '{name}' is not installed")),
            Err(error) => not_yet_known(&error),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.place().uninstall(cx.host(), &self.name)?;
        *changes = map! { &self.name => "Removed" };
        Ok(format!("Package '{}' was successfully removed", self.name))
    }
}

impl Bootstrap {
    fn place(&self) -> Place<'_> {
        Place { dir: Some(&self.name), user: self.user.0.as_deref(), env: None }
    }
}

impl State for Bootstrap {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let folder = self.name.display();
        if !probe.host().is_file(&self.name.join("package.json")) {
            return Ok(not_yet_known(&Error::execution(format!("{folder} has no package.json"))));
        }
        Ok(match self.place().is_complete() {
            Ok(true) => Check::Satisfied("Directory is already bootstrapped".into()),
            Ok(false) => Check::Change((), Outcome::pending(format!("{folder} is set to be bootstrapped"), Map::new())),
            Err(error) => not_yet_known(&error),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.place().install(cx.host(), &[], None, false)?;
        *changes = map! { self.name.display().to_string() => "Bootstrapped" };
        Ok("Directory was successfully bootstrapped".into())
    }
}
