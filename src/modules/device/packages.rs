//! `pkg.*` on a proxy minion.

use super::system;
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, Rest, State, functions, states};

functions! {
    /// `pkg.list_pkgs` on a proxy minion.
    struct List as "device_pkg.list_pkgs", Reads => list {
        _versions_as_list: Ignored = false,
    }

    /// `pkg.version` on a proxy minion.
    struct Version as "device_pkg.version", Reads => version {
        /// The packages.
        names: Rest<String>,
    }

    /// `pkg.install` on a proxy minion.
    struct Install as "device_pkg.install" => install {
        /// The package.
        name: String,
        _refresh: Ignored = false,
        /// By default, the device chooses.
        version: Option<String> = None,
    }

    /// `pkg.remove` on a proxy minion.
    struct Remove as "device_pkg.remove" => remove {
        /// The package.
        name: String,
    }

    /// `pkg.upgrade` on a proxy minion.
    struct Upgrade as "device_pkg.upgrade" => upgrade {
        _refresh: Ignored = true,
    }
}

fn list(_: List, cx: &Ctx) -> Result<Map> {
    as_table(system::call(cx, "package_list", Vec::new())?)
}

fn as_table(answer: Value) -> Result<Map> {
    if let Value::Map(packages) = answer {
        Ok(packages)
    } else {
        Err(Error::execution("the device has not listed its packages"))
    }
}

fn version(Version { names }: Version, cx: &Ctx) -> Result<Value> {
    let all = list(List { _versions_as_list: Ignored }, cx)?;
    let of = |name: &String| all.get(&**name).cloned().unwrap_or("".into());
    Ok(if let [name] = &names.0[..] {
        of(name)
    } else {
        Value::Map(names.0.iter().map(|name| (name.into(), of(name))).collect())
    })
}

fn install(Install { name, version, .. }: Install, cx: &Ctx) -> Result<Value> {
    system::change(cx, "package_install", arguments(&name, version))
}

fn arguments(name: &str, version: Option<String>) -> Vec<Argument> {
    [Argument::positional(name)].into_iter().chain(version.map(|version| Argument::named("version", version))).collect()
}

fn remove(Remove { name }: Remove, cx: &Ctx) -> Result<Value> {
    system::change(cx, "package_remove", arguments(&name, None))
}

fn upgrade(_: Upgrade, cx: &Ctx) -> Result<Map> {
    let before = list(List { _versions_as_list: Ignored }, cx)?;
    system::change(cx, "upgrade", Vec::new())?;
    Ok(differences(&before, &list(List { _versions_as_list: Ignored }, cx)?))
}

fn differences(before: &Map, after: &Map) -> Map {
    let of = |all: &Map, name: &Value| all.get(name).cloned().unwrap_or("".into());
    let changed = before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
    changed.map(|name| (name.clone(), map! { "old" => of(before, name), "new" => of(after, name) }.into())).collect()
}

states! {
    /// `pkg.installed` on a proxy minion.
    struct Installed as "device_pkg.installed", Reads {
        /// The package.
        name: String,
        /// By default, any will do.
        version: Option<String> = None,
        _refresh: Ignored = None,
    }

    /// `pkg.removed` on a proxy minion.
    struct Removed as "device_pkg.removed", Reads {
        /// The package.
        name: String,
    }
}

/// What one of the two states wants of a package.
struct Goal<'a> {
    name: &'a str,
    version: Option<&'a String>,
    is_present: bool,
}

impl Goal<'_> {
    fn holds(&self, all: &Map) -> bool {
        let is_wanted = |found: &Value| self.version.is_none_or(|version| found.to_string() == *version);
        all.get(self.name).is_some_and(is_wanted) == self.is_present
    }

    fn word(&self) -> &'static str {
        if self.is_present { "installed" } else { "removed" }
    }

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let (before, name, word) =
            (as_table(probe.call_reading("pkg.list_pkgs", Vec::new())?)?, self.name, self.word());
        if self.holds(&before) {
            return Ok(Check::Satisfied(format!("All specified packages are already {word}")));
        }
        let new = self.version.map_or(word, |version| version);
        let pending = map! { name => map! { "old" => before.get(name).cloned().unwrap_or("".into()), "new" => new } };
        Ok(Check::Change(before, Outcome::pending(format!("The following packages would be {word}: {name}"), pending)))
    }

    fn apply(&self, before: &Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let function = if self.is_present { "pkg.install" } else { "pkg.remove" };
        let answer = cx.call(function, arguments(self.name, self.version.cloned()))?;
        let (after, name, word) = (as_table(cx.call("pkg.list_pkgs", Vec::new())?)?, self.name, self.word());
        *changes = differences(before, &after);
        match self.holds(&after) {
            true => Ok(format!("The following packages were {word}: {name}")),
            false => Err(Error::execution(format!("{name} was not {word}; the device said: {answer}"))),
        }
    }
}

impl Installed {
    fn goal(&self) -> Goal<'_> {
        Goal { name: &self.name, version: self.version.as_ref(), is_present: true }
    }
}

impl State for Installed {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        self.goal().check(probe)
    }

    fn apply(&self, before: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.goal().apply(&before, cx, changes)
    }
}

impl State for Removed {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        Goal { name: &self.name, version: None, is_present: false }.check(probe)
    }

    fn apply(&self, before: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        Goal { name: &self.name, version: None, is_present: false }.apply(&before, cx, changes)
    }
}
