//! `kmod.*`: kernel modules.

use super::functions::boot_list;
use super::system::{self, BootList, Names, name_of};
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, states};

states! {
    /// Have kernel modules loaded. One that is built in counts as loaded.
    struct Present as "kmod.present", Reads {
        /// The module.
        name: String,
        /// Load it at boot too.
        persist: bool = false,
        /// Several modules, in place of the name.
        mods: Option<OneOrMany<String>> = None,
    }

    /// Have kernel modules unloaded.
    struct Absent as "kmod.absent", Reads {
        /// The module.
        name: String,
        /// Stop loading it at boot too.
        persist: bool = false,
        /// Keep its line there as a comment.
        comment: bool = true,
        /// Several modules, in place of the name.
        mods: Option<OneOrMany<String>> = None,
    }
}

struct KmodPlan {
    modules: Vec<String>,
    list: Option<BootList>,
    /// The comment's lines so far.
    said: Vec<String>,
}

fn named(name: &str, mods: &Option<OneOrMany<String>>) -> Result<Vec<String>> {
    let all = mods.as_ref().map_or_else(|| vec![name.into()], |mods| mods.0.clone());
    all.iter().try_for_each(|module| system::check_name(module)).map(|()| all)
}

/// "Kernel module a is `what`", or "Kernel modules a, b are `what`".
fn are(modules: &[String], what: &str) -> Option<String> {
    let (plural, verb) = if modules.len() == 1 { ("", "is") } else { ("s", "are") };
    (!modules.is_empty()).then(|| format!("Kernel module{plural} {} {verb} {what}", modules.join(", ")))
}

impl KmodPlan {
    fn pending(self, what: &str) -> Check<Self> {
        let comment = self.said.iter().cloned().chain(are(&self.modules, what)).collect::<Vec<_>>().join("\n");
        Check::Change(self, Outcome::pending(comment, Map::new()))
    }

    /// `step` changes a module, and returns the names that it changed.
    fn perform(
        mut self,
        [verb, past]: [&str; 2],
        changes: &mut Map,
        step: &dyn Fn(&str) -> Result<Names>,
    ) -> Result<String> {
        let (mut done, mut failures) = (Vec::new(), Vec::new());
        for module in &self.modules {
            match step(module) {
                Ok(names) => {
                    changes.extend(names.into_iter().map(|name| (name.into(), past.to_lowercase().into())));
                    done.push(module.as_str());
                }
                Err(error) => failures.push(format!("Failed to {verb} kernel module {module}: {error}")),
            }
        }
        let plural = if done.len() == 1 { "" } else { "s" };
        self.said.extend((!done.is_empty()).then(|| format!("{past} kernel module{plural} {}", done.join(", "))));
        let comment = [&self.said[..], &failures].concat().join("\n");
        if failures.is_empty() { Ok(comment) } else { Err(Error::execution(comment)) }
    }
}

impl State for Present {
    type Plan = KmodPlan;

    fn check(&self, probe: &Probe) -> Result<Check<KmodPlan>> {
        let (all, host, list) = (named(&self.name, &self.mods)?, probe.host(), boot_list(probe, self.persist)?);
        let mut right = &system::loaded(host)? | &system::built_in(host);
        if let Some(list) = list {
            right = &right & &list.names(host)?;
        }
        let (present, modules): (Vec<_>, Vec<_>) = all.into_iter().partition(|module| right.contains(&name_of(module)));
        let said = Vec::from_iter(are(&present, "already present"));
        Ok(if modules.is_empty() {
            Check::Satisfied(said.concat())
        } else {
            KmodPlan { modules, list, said }.pending("set to be loaded")
        })
    }

    fn apply(&self, mut plan: KmodPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, list) = (cx.host(), plan.list);
        let known = &system::available(host) | &system::loaded(host)?;
        let unknown: Vec<_> = plan.modules.extract_if(.., |module| !known.contains(&name_of(module))).collect();
        plan.said.extend(are(&unknown, "unavailable"));
        let comment = plan.perform(["load", "Loaded"], changes, &|module| {
            let (changed, name) = (system::load(host, module, list)?, name_of(module));
            let is_there = system::loaded(host)?.contains(&name) || system::built_in(host).contains(&name);
            let missing = || Error::execution("modprobe did not load it").hint("look for it in /etc/modprobe.d");
            is_there.then_some(changed).ok_or_else(missing)
        })?;
        if unknown.is_empty() { Ok(comment) } else { Err(Error::execution(comment)) }
    }
}

impl State for Absent {
    type Plan = KmodPlan;

    fn check(&self, probe: &Probe) -> Result<Check<KmodPlan>> {
        let (all, host, list) = (named(&self.name, &self.mods)?, probe.host(), boot_list(probe, self.persist)?);
        let wrong = &system::loaded(host)? | &list.map_or(Ok(Names::new()), |list| list.names(host))?;
        let modules: Vec<_> = all.iter().filter(|module| wrong.contains(&name_of(module))).cloned().collect();
        Ok(if modules.is_empty() {
            Check::Satisfied(are(&all, "already removed").unwrap_or_default())
        } else {
            KmodPlan { modules, list, said: Vec::new() }.pending("set to be removed")
        })
    }

    fn apply(&self, plan: KmodPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, list) = (cx.host(), plan.list);
        plan.perform(["remove", "Removed"], changes, &|module| {
            let changed = system::remove(host, module, list, self.comment)?;
            if system::loaded(host)?.contains(&name_of(module)) {
                Err(Error::execution("it is still loaded"))
            } else {
                Ok(changed)
            }
        })
    }
}
