//! `ipset.*` states.

use super::system::{self, Entry, Set};
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Keywords, OneOrMany, Probe, State, states};
use crate::modules::common::known;
use crate::modules::firewall::{changed, pending, unless_done};
use crate::modules::options::Options;

states! {
    /// Have a set.
    struct SetPresent as "ipset.set_present", Reads {
        /// Its name.
        name: String,
        /// Such as `hash:ip`.
        set_type: String,
        /// `ipv4` or `ipv6`.
        family: String = "ipv4",
        /// ipset's options for a new set, such as `timeout`, `maxelem` and `comment`.
        kwargs: Keywords,
    }

    struct Named {
        /// The set.
        name: String,
        /// `ipv4` or `ipv6`.
        family: String = "ipv4",
    }

    /// Have no such set.
    struct SetAbsent as "ipset.set_absent", Reads { set: Named }

    /// Have a set empty.
    struct Flush as "ipset.flush", Reads { set: Named }

    struct Members {
        /// Any name.
        name: String,
        /// An entry, or several.
        entry: OneOrMany<String> = None,
        /// `ipv4` or `ipv6`.
        family: String = "ipv4",
        /// The set.
        set_name: String,
        /// ipset's options for an entry, such as `timeout` and `comment`.
        kwargs: Keywords,
    }

    /// Have entries in a set.
    struct Present as "ipset.present", Reads { members: Members }

    /// Have no such entries in a set.
    struct Absent as "ipset.absent", Reads { members: Members }
}

impl State for SetPresent {
    type Plan = Vec<String>;

    fn check(&self, probe: &Probe) -> Result<Check<Vec<String>>> {
        let Self { name, set_type, family, kwargs } = self;
        let words = system::definition(name, set_type, family, Options::new(kwargs))?;
        match known!(Set::read(probe.host(), name)) {
            None => Ok(pending(words, format!("ipset set {name} would be added for {family}"))),
            // An old name such as `iphash` is listed under its new one.
            Some(set) if set.kind != *set_type && set_type.contains(':') => {
                Err(Error::execution(format!("ipset set {name} exists, but as {}", set.kind)).hint("remove it first"))
            }
            Some(Set { family: Some(own), .. }) if (own == "inet6") != family.ends_with('6') => {
                Err(Error::execution(format!("ipset set {name} exists, but for {own}")).hint("remove it first"))
            }
            Some(_) => Ok(Check::Satisfied(format!("ipset set {name} already exists for {family}"))),
        }
    }

    fn apply(&self, words: Vec<String>, cx: &Ctx, changes: &mut Map) -> Result<String> {
        system::change(cx.host(), "create", &words)?;
        *changes = changed(&self.name);
        Ok(format!("ipset set {} created successfully for {}", self.name, self.family))
    }
}

impl State for SetAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (set, exists) = (&self.set, known!(system::exists(probe.host(), &self.set.name)));
        let subject = format!("ipset set {} for {}", set.name, set.family);
        Ok(unless_done(!exists, format!("{subject} is already absent"), format!("{subject} would be removed")))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Named { name, family } = &self.set;
        system::change(cx.host(), "destroy", &[name])?;
        *changes = changed(name);
        Ok(format!("ipset set {name} deleted successfully for family {family}"))
    }
}

impl State for Flush {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Named { name, family } = &self.set;
        Ok(unless_done(
            known!(Set::existing(probe.host(), name)).members.is_empty(),
            format!("ipset set {name} for {family} is already empty"),
            format!("ipset entries in set {name} for {family} would be flushed"),
        ))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Named { name, family } = &self.set;
        system::change(cx.host(), "flush", &[name])?;
        *changes = changed(name);
        Ok(format!("Flushed ipset entries from set {name} for {family}"))
    }
}

/// Each entry, and whether it is as it should be.
type Plan = Vec<(Entry, bool)>;

impl Members {
    fn entries(&self) -> Result<Vec<Entry>> {
        if self.entry.0.is_empty() {
            return Err(Error::execution("ipset entry must be specified"));
        }
        self.entry.0.iter().map(|text| Entry::new(text, Options::new(&self.kwargs))).collect()
    }
}

fn check(plan: Plan, line: &dyn Fn(&Entry, bool) -> String) -> Check<Plan> {
    let comment = plan.iter().map(|(entry, is_done)| line(entry, *is_done)).collect();
    if plan.iter().all(|(_, is_done)| *is_done) { Check::Satisfied(comment) } else { pending(plan, comment) }
}

impl Present {
    fn line(&self, entry: &Entry, is_done: bool) -> String {
        let (Members { set_name, family, .. }, element) = (&self.members, entry.element());
        match is_done {
            true => format!("entry for {element} already in set {set_name} for {family}\n"),
            false => format!("entry {element} would be added to set {set_name} for family {family}\n"),
        }
    }
}

impl State for Present {
    type Plan = Plan;

    fn check(&self, probe: &Probe) -> Result<Check<Plan>> {
        let (entries, set) = (self.members.entries()?, known!(Set::existing(probe.host(), &self.members.set_name)));
        let plan = entries.into_iter().map(|entry| set.has_all(probe.host(), &entry).map(|is_done| (entry, is_done)));
        Ok(check(plan.collect::<Result<_>>()?, &|entry, is_done| self.line(entry, is_done)))
    }

    fn apply(&self, plan: Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Members { name, set_name, family, .. } = &self.members;
        let step = |(entry, is_done): &(Entry, bool)| {
            if *is_done {
                return Ok(self.line(entry, true));
            }
            entry.add(cx.host(), set_name)?;
            *changes = changed(name);
            Ok(format!("entry {} added to set {set_name} for family {family}\n", entry.0.join(" ")))
        };
        plan.iter().map(step).collect()
    }
}

impl Absent {
    fn line(&self, entry: &Entry, is_done: bool) -> String {
        let Members { set_name, family, .. } = &self.members;
        match is_done {
            true => format!("ipset entry for {} not present in set {set_name} for {family}\n", entry.0.join(" ")),
            false => format!("ipset entry {} would be removed from set {set_name} for {family}\n", entry.element()),
        }
    }
}

impl State for Absent {
    type Plan = Plan;

    fn check(&self, probe: &Probe) -> Result<Check<Plan>> {
        let (entries, set) = (self.members.entries()?, known!(Set::read(probe.host(), &self.members.set_name)));
        let has = |entry: &Entry| set.as_ref().map_or(Ok(false), |set| set.has_any(probe.host(), entry));
        let plan = entries.into_iter().map(|entry| has(&entry).map(|has_it| (entry, !has_it)));
        Ok(check(plan.collect::<Result<_>>()?, &|entry, is_done| self.line(entry, is_done)))
    }

    fn apply(&self, plan: Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Members { name, set_name, family, .. } = &self.members;
        let step = |(entry, is_done): &(Entry, bool)| {
            if *is_done {
                return Ok(self.line(entry, true));
            }
            // A range may be there only in part. A single element that fails to go is within a wider network.
            let is_range = entry.element().contains(['-', '/']);
            system::change(
                cx.host(),
                if is_range { "del -exist" } else { "del" },
                &[set_name.as_str(), entry.element()],
            )?;
            *changes = changed(name);
            if is_range && Set::existing(cx.host(), set_name)?.has_any(cx.host(), entry)? {
                return Err(Error::execution(format!(
                    "A wider entry of set {set_name} still matches {}",
                    entry.element()
                )));
            }
            Ok(format!("ipset entry {} removed from set {set_name} for {family}\n", entry.0.join(" ")))
        };
        plan.iter().map(step).collect()
    }
}
