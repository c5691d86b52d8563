//! `selinux.*` states for the mode, booleans and modules.

use super::system::{self, MODES, Package, on_or_off};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, states};
use crate::modules::common::{Given, known, not_yet_known};
use crate::modules::firewall::pending;

states! {
    /// Have SELinux in a mode, now and at boot.
    struct Mode as "selinux.mode", Reads {
        /// `enforcing`, `permissive` or `disabled`. To or from the last takes a reboot.
        name: String,
    }

    /// Have booleans on or off.
    struct Boolean as "selinux.boolean", Reads {
        /// The boolean.
        name: String,
        /// On or off.
        value: Value = None,
        /// Several, in place of `name`: names, or names with values.
        booleans: OneOrMany<Value> = None,
        /// Keep them over a reboot.
        persist: bool = false,
    }

    /// Have a policy module enabled or disabled, and perhaps installed or removed.
    struct Module as "selinux.module", Reads {
        /// The module.
        name: String,
        /// `Enabled` or `Disabled`.
        module_state: String = "Enabled",
        /// Only `any`, since semodule no longer knows versions.
        version: String = "any",
        /// Install it first.
        install: bool = false,
        /// Its file, for `install`.
        source: Given<String> = None,
        /// Remove it.
        remove: bool = false,
    }

    /// Have a policy module installed.
    struct ModuleInstall as "selinux.module_install", Reads {
        /// Its file, which is named after it: a path, or a `salt://` URL.
        name: String,
    }

    /// Have no such policy module.
    struct ModuleRemove as "selinux.module_remove", Reads {
        /// The module.
        name: String,
    }
}

impl State for Mode {
    type Plan = [&'static str; 2];

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let wanted = match self.name.to_lowercase().as_str() {
            "1" | "on" | "true" => MODES[0],
            "0" | "off" | "false" => MODES[1],
            name => (MODES.into_iter().find(|mode| name.starts_with(&mode[..1].to_lowercase())))
                .ok_or_else(|| Error::execution(format!("{} is not an accepted mode", self.name)))?,
        };
        let (now, at_boot) = (system::mode(probe.host()), system::mode_at_boot(probe.host()).unwrap_or("Disabled"));
        if (now, at_boot, wanted) == ("Permissive", "Disabled", "Disabled") {
            return Ok(Check::Satisfied("SELinux is in Permissive mode, and will be Disabled after a reboot".into()));
        }
        let old = if now == wanted { at_boot } else { now };
        if old == wanted {
            return Ok(Check::Satisfied(format!("SELinux is already in {wanted} mode")));
        }
        let comment = format!("SELinux mode is set to be changed to {wanted}");
        Ok(Check::Change([old, wanted], Outcome::pending(comment, map! { "old" => old, "new" => wanted })))
    }

    fn apply(&self, [old, wanted]: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let at_boot = system::mode_at_boot(cx.host());
        system::set_mode(cx.host(), wanted)?;
        let now = system::mode(cx.host());
        if now != wanted && wanted != "Disabled" {
            if at_boot != Some(wanted) {
                *changes = map! { "config" => map! { "old" => at_boot, "new" => wanted } };
            }
            return Err(Error::execution(format!("Failed to set SELinux to {wanted} mode")).hint("it takes a reboot"));
        }
        *changes = map! { "old" => old, "new" => now };
        Ok(format!("SELinux has been set to {wanted} mode"))
    }
}

fn sentence(verb: &str, names: &Map) -> String {
    let mut names: Vec<_> = names.keys().map(Value::to_string).collect();
    names.sort();
    format!("The following booleans {verb}: {}", names.join(", "))
}

impl State for Boolean {
    /// The new values, Salt's account of them, and the start of the comment.
    type Plan = (Map, Map, String);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let one = |name: &Value| name.as_map().cloned().unwrap_or(map! { name.clone() => self.value.clone() });
        let mut wanted: Map = self.booleans.0.iter().flat_map(one).collect();
        if wanted.is_empty() {
            wanted = one(&self.name.as_str().into());
        }
        let all = known!(system::booleans(probe));
        let (mut right, mut wrong, mut changes) = (Map::new(), Map::new(), Map::new());
        for (name, value) in wanted {
            let invalid = || Error::execution(format!("{value} is not a valid value for the boolean {name}"));
            let value = Value::from(on_or_off(&value).ok_or_else(invalid)?);
            let Some(about) = all.get(&name) else {
                return Ok(not_yet_known(&Error::execution(format!("Boolean {name} is not available"))));
            };
            let [now, at_boot] = ["State", "Default"].map(|key| about.get(key).cloned().unwrap_or_default());
            let (old, new) = match self.persist {
                true => (vec![now, at_boot].into(), vec![value.clone(); 2].into()),
                false => (now, value.clone()),
            };
            if old == new {
                right.insert(name, value);
            } else {
                changes.insert(name.clone(), map! { "old" => old, "new" => new }.into());
                wrong.insert(name, value);
            }
        }
        let start = if right.is_empty() { String::new() } else { sentence("were in the correct state", &right) + "\n" };
        if wrong.is_empty() {
            return Ok(Check::Satisfied(start.trim_end().into()));
        }
        let preview = Outcome::pending(start.clone() + &sentence("would be changed", &wrong), changes.clone());
        Ok(Check::Change((wrong, changes, start), preview))
    }

    fn apply(&self, (values, account, start): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        system::set_booleans(cx.host(), &values, self.persist)?;
        *changes = account;
        Ok(start + &sentence("have been changed", &values))
    }
}

/// `None` if there is no such module.
fn is_enabled(probe: &Probe, name: &str) -> Result<Option<bool>> {
    Ok(system::modules(probe.host())?.into_iter().find(|(own, _)| own == name).map(|(_, is_enabled)| is_enabled))
}

impl Module {
    fn wants_enabled(&self) -> Result<bool> {
        let state = self.module_state.to_lowercase().replace("enabled", "on").replace("disabled", "off");
        let invalid = || format!("{} is not a valid state for the {} module.", self.module_state, self.name);
        on_or_off(&state.into()).map(|state| state == "on").ok_or_else(|| Error::execution(invalid()))
    }

    fn installing(&self) -> ModuleInstall {
        ModuleInstall { name: self.source.0.as_ref().unwrap_or(&self.name).clone() }
    }

    fn unavailable(&self) -> Error {
        Error::execution(format!("Module {} is not available", self.name))
    }
}

impl State for Module {
    type Plan = Option<Package>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, wanted) = (&self.name, self.wants_enabled()?);
        if self.install && self.remove {
            return Err(Error::execution("Cannot install and remove at the same time"));
        } else if self.version != "any" {
            return Err(Error::execution("semodule does not know a module's version").hint("remove 'version'"));
        } else if self.remove {
            return Ok(ModuleRemove { name: name.clone() }.check(probe)?.map(|()| None));
        } else if self.install {
            match self.installing().check(probe)? {
                Check::Satisfied(_) => {}
                check => return Ok(check.map(Some)),
            }
        }
        Ok(match known!(is_enabled(probe, name)) {
            None => not_yet_known(&self.unavailable()),
            Some(now) if now == wanted => Check::Satisfied(format!("Module {name} is in the desired state")),
            Some(_) => pending(None, format!("Module {name} is set to be toggled to {}", self.module_state)),
        })
    }

    fn apply(&self, package: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, wanted) = (&self.name, self.wants_enabled()?);
        if self.remove {
            return ModuleRemove { name: name.clone() }.apply((), cx, changes);
        }
        package.map(|package| self.installing().apply(package, cx, changes)).transpose()?;
        if is_enabled(&Probe::new(cx), name)?.ok_or_else(|| self.unavailable())? == wanted {
            return Ok(format!("Module {name} is in the desired state"));
        }
        system::semodule(cx.host(), if wanted { "--enable" } else { "--disable" }, name)?;
        changes.insert(if wanted { "enabled" } else { "disabled" }.into(), name.into());
        Ok(format!("Module {name} has been set to {}", self.module_state))
    }

    fn sources(&self) -> Vec<String> {
        self.source.0.iter().cloned().collect()
    }
}

impl State for ModuleInstall {
    type Plan = Package;

    fn check(&self, probe: &Probe) -> Result<Check<Package>> {
        let package = known!(Package::load(probe, &self.name));
        Ok(match known!(package.is_installed(probe.host())) {
            true => Check::Satisfied(format!("Module {} is already installed", self.name)),
            false => pending(package, format!("Module {} is set to be installed", self.name)),
        })
    }

    fn apply(&self, package: Package, cx: &Ctx, changes: &mut Map) -> Result<String> {
        package.install(cx.host())?;
        *changes = map! { "installed" => &self.name };
        Ok(format!("Module {} has been installed", self.name))
    }

    fn sources(&self) -> Vec<String> {
        vec![self.name.clone()]
    }
}

impl State for ModuleRemove {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        Ok(match known!(is_enabled(probe, &self.name)) {
            Some(_) => pending((), format!("Module {} is set to be removed", self.name)),
            None => Check::Satisfied(format!("Module {} is already absent", self.name)),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        system::semodule(cx.host(), "--remove", &self.name)?;
        *changes = map! { "removed" => &self.name };
        Ok(format!("Module {} has been removed", self.name))
    }
}
