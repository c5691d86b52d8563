//! `network.*` states.

use super::edit::{Edit, Family, Interface};
use super::system::{self, Activation, insist};
use super::{bond, config, routes};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, Keywords, OneOrMany, Outcome, Probe, State, states};
use crate::modules::options::Options;

states! {
    /// Have an interface configured, and up or down.
    struct Managed as "network.managed", Reads {
        /// The interface.
        name: String,
        /// Whether it is up, now and at boot.
        enabled: bool = true,
        /// `type`, `proto`, `ipaddr` and Salt's other options for this system. `noifupdown` only writes the files.
        kwargs: Keywords,
    }

    /// Have an interface's static routes configured. A change restarts the network, unless `require_reboot` is set.
    struct Routes as "network.routes", Reads {
        /// The interface.
        name: String,
        /// `routes` lists them, each with `ipaddr` and perhaps `netmask`, `gateway`, `metric` and `name`.
        kwargs: Keywords,
    }

    /// Have the global network settings. A change restarts the network, unless `require_reboot` is set.
    struct System as "network.system", Reads {
        _name: Ignored = None,
        /// `enabled`, `hostname`, `apply_hostname` and Salt's other options for this system.
        kwargs: Keywords,
    }
}

/// `subject` ends in its verb.
fn forecast(subject: &str, edit: &Edit) -> String {
    match edit.old.is_empty() {
        true => format!("{subject} set to be added."),
        false => format!("{subject} set to be updated:\n{}", edit.diff()),
    }
}

/// Records the change under `key`, and returns the word for it.
fn save(edit: &Edit, cx: &Ctx, changes: &mut Map, key: &str, added: &str) -> Result<&'static str> {
    edit.save(cx)?;
    let (change, word) = if edit.old.is_empty() { (added.into(), "added") } else { (edit.diff(), "updated") };
    changes.insert(key.into(), change.into());
    Ok(word)
}

/// Takes back what was saved under `key`, after `error` has kept it from coming into force.
fn take_back(edit: &Edit, cx: &Ctx, changes: &mut Map, key: &str, error: Error) -> Error {
    let restored = edit.restore(cx.host()).map(|()| changes.shift_remove(key));
    let sequel =
        restored.map_or_else(|fault| format!("The new files stay: {fault}"), |_| "The old files are back.".into());
    error.reworded(|why| format!("{why}\n{sequel}"))
}

pub struct InterfacePlan {
    interface: Option<Edit>,
    bond: Option<Edit>,
    /// Whether it is up, if the state sees to that.
    is_up: Option<bool>,
    slaves: String,
    is_range: bool,
}

impl State for Managed {
    type Plan = InterfacePlan;

    fn check(&self, probe: &Probe) -> Result<Check<InterfacePlan>> {
        let (name, host, family, mut options) =
            (&self.name, probe.host(), Family::of(probe)?, Options::new(&self.kwargs));
        let kind = &options.text("type")?.unwrap_or("eth".into()).to_lowercase();
        if let Some(address) = options.0.shift_remove("addr") {
            options.0.entry("hwaddr".into()).or_insert(address);
        }
        let (is_live, is_range) = (!options.is_set("noifupdown")?, family != Family::Debian && name.contains("-range"));
        let interface =
            config::interface(host, family, &Interface { name, kind, is_enabled: self.enabled }, options.clone())?;
        let slaves = options.take::<OneOrMany<String>>("slaves")?.filter(|_| is_live && self.enabled);
        let has_module_file = kind == "bond" && family == Family::Debian;
        let bond = has_module_file.then(|| bond::module_options(host, name, &mut options)).transpose()?;
        let plan = InterfacePlan {
            interface: Some(interface).filter(Edit::changes_something),
            bond: bond.filter(Edit::changes_something),
            is_up: (is_live && !is_range && system::is_switched(kind))
                .then(|| system::is_up(host, name))
                .transpose()?,
            slaves: slaves.map(|it| it.0.join(" ")).unwrap_or_default(),
            is_range: is_range && is_live,
        };
        let comment = match (&plan.bond, &plan.interface) {
            (Some(edit), _) => forecast(&format!("Bond interface {name} is"), edit),
            (_, Some(edit)) => forecast(&format!("Interface {name} is"), edit),
            _ if plan.is_up == Some(!self.enabled) => {
                format!("Interface {name} is set to be {}.", if self.enabled { "brought up" } else { "taken down" })
            }
            _ if !system::missing_slaves(host, name, &plan.slaves).is_empty() => {
                format!("Interface {name} is set to get its slaves.")
            }
            _ => return Ok(Check::Satisfied(format!("Interface {name} is up to date."))),
        };
        Ok(Check::Change(plan, Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, plan: InterfacePlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, host) = (&self.name, cx.host());
        let mut comment = format!("Interface {name} is up to date.");
        if let Some(edit) = &plan.interface {
            comment =
                format!("Interface {name} {}.", save(edit, cx, changes, "interface", "Added network interface.")?);
        }
        if let Some(edit) = &plan.bond {
            comment =
                format!("Bond interface {name} {}.", save(edit, cx, changes, "bond", &format!("Added bond {name}."))?);
        }
        let failed = |error, changes: &mut Map| {
            plan.interface.iter().fold(error, |error, edit| take_back(edit, cx, changes, "interface", error))
        };
        if plan.is_range {
            insist(cx, "service.restart", "network").map_err(|error| failed(error, changes))?;
            return Ok("network restarted for change of ranged interfaces".into());
        }
        let status = match (plan.is_up, self.enabled) {
            (Some(true), true) if !changes.is_empty() => {
                system::bring_up(host, name, true).map(|()| Some("restart to validate"))
            }
            (Some(false), true) => system::bring_up(host, name, false).map(|()| Some("is up")),
            (Some(true), false) => system::take_down(host, name).map(|()| Some("down")),
            _ => Ok(None),
        };
        let status = status.map_err(|error| failed(error, changes)).inspect_err(|_| {
            if plan.is_up == Some(true) && self.enabled {
                system::bring_up(host, name, false).unwrap_or_else(|error| log::warn!("{error}"));
            }
        })?;
        changes.extend(status.map(|status| ("status".into(), format!("Interface {name} {status}").into())));
        let missing = system::missing_slaves(host, name, &plan.slaves);
        for (at, slave) in missing.iter().enumerate() {
            system::enslave(host, name, slave)?;
            changes.extend(
                map! { "enslave" => format!("Added slaves '{}' to master '{name}'", missing[..=at].join(" ")) },
            );
        }
        if status.is_some() {
            cx.call("saltutil.refresh_grains", Vec::new())?;
        }
        Ok(comment)
    }
}

type Restarting = (Family, Edit, Activation);

fn restarting(
    probe: &Probe,
    given: &Keywords,
    subject: &str,
    edit: &dyn Fn(Family, Options) -> Result<Edit>,
) -> Result<Check<Restarting>> {
    let (family, mut options) = (Family::of(probe)?, Options::new(given));
    let activation = Activation::take(&mut options)?;
    let edit = edit(family, options)?;
    if !edit.changes_something() {
        return Ok(Check::Satisfied(format!("{subject} up to date.")));
    }
    let preview = Outcome::pending(forecast(subject, &edit), Map::new());
    Ok(Check::Change((family, edit, activation), preview))
}

impl State for Routes {
    type Plan = Restarting;

    fn check(&self, probe: &Probe) -> Result<Check<Restarting>> {
        let edit = |family, options| routes::edit(probe.host(), family, &self.name, options);
        restarting(probe, &self.kwargs, &format!("Interface {} routes are", self.name), &edit)
    }

    fn apply(&self, (family, edit, activation): Restarting, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let word = save(&edit, cx, changes, "network_routes", &format!("Added interface {} routes.", self.name))?;
        activation.run(cx, family).map_err(|error| take_back(&edit, cx, changes, "network_routes", error))?;
        Ok(format!("Interface {} routes {word}.", self.name))
    }
}

impl State for System {
    type Plan = Restarting;

    fn check(&self, probe: &Probe) -> Result<Check<Restarting>> {
        let edit = |family, options| config::settings(probe.host(), family, options);
        restarting(probe, &self.kwargs, "Global network settings are", &edit)
    }

    fn apply(&self, (family, edit, activation): Restarting, cx: &Ctx, changes: &mut Map) -> Result<String> {
        save(&edit, cx, changes, "network_settings", "Added global network settings.")?;
        activation.run(cx, family).map_err(|error| take_back(&edit, cx, changes, "network_settings", error))?;
        Ok("Global network settings are up to date.".into())
    }
}
