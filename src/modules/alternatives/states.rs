//! `alternatives.*` states, as Salt 3006 has them.

use super::functions::{Candidate, Choice};
use super::system::Change;
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};

states! {
    /// Have a program registered as a candidate for a generic name.
    struct Install as "alternatives.install", Reads { candidate: Candidate }

    /// Have a program withdrawn from a generic name's candidates.
    struct Remove as "alternatives.remove", Reads { choice: Choice }

    /// Have priorities decide among a generic name's candidates.
    struct Auto as "alternatives.auto", Reads {
        /// The generic name, such as `editor`.
        name: String,
    }

    /// Have a registered candidate chosen.
    struct Set as "alternatives.set", Reads { choice: Choice }
}

fn pending(comment: String) -> Check<()> {
    Check::Change((), Outcome::pending(comment, Map::new()))
}

impl State for Install {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Candidate { name, path, priority, .. } = &self.candidate;
        Ok(if probe.host().has_alternative(name, path)? {
            Check::Satisfied(format!("Alternative {path} for {name} is already registered"))
        } else {
            pending(format!("Alternative will be set for {name} to {path} with priority {priority}"))
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Candidate { name, path, priority, .. }, host) = (&self.candidate, cx.host());
        let reply = host.perform(self.candidate.change().tool(name))?;
        if !host.has_alternative(name, path)? {
            return Err(Error::execution(format!("Alternative for {name} not installed: {}", reply.complaint())));
        }
        *changes = map! { "name" => name };
        changes.extend(self.extra_keys());
        Ok(if host.chosen_alternative(name).as_ref() == Some(path) {
            format!("Alternative for {name} set to path {path} with priority {priority}")
        } else {
            format!("Alternative {path} for {name} registered with priority {priority} and not set to default")
        })
    }

    fn extra_keys(&self) -> Map {
        let Candidate { link, path, priority, .. } = &self.candidate;
        map! { "link" => link, "path" => path, "priority" => *priority }
    }
}

impl State for Remove {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Choice { name, path } = &self.choice;
        if probe.host().has_alternative(name, path)? {
            return Ok(pending(format!("Alternative for {name} will be removed")));
        }
        Ok(Check::Satisfied(match probe.host().chosen_alternative(name) {
            Some(current) => format!("Alternative for {name} is set to it's default path {current}"),
            None => format!("Alternative for {name} doesn't exist"),
        }))
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Choice { name, path }, host) = (&self.choice, cx.host());
        let reply = host.perform(Change::Remove(path).tool(name))?;
        if host.has_alternative(name, path)? {
            return Err(Error::execution(format!("Alternative for {name} not removed: {}", reply.complaint())));
        }
        let current = host.chosen_alternative(name);
        *changes = map! { "path" => current.clone() };
        let fallback = current.map(|current| format!(". Falling back to path {current}")).unwrap_or_default();
        Ok(format!("Alternative for {name} removed{fallback}"))
    }

    fn extra_keys(&self) -> Map {
        map! { "path" => &self.choice.path }
    }
}

impl State for Auto {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let (name, shown) = (&self.name, probe.host().display_alternatives(&self.name)?.stdout);
        let heading = shown.lines().next().unwrap_or_default();
        Ok(if heading.ends_with(" auto mode") || heading.ends_with(" status is auto.") {
            Check::Satisfied(format!("{name} already in auto mode"))
        } else {
            pending(format!("{name} will be put in auto mode"))
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = map! { "result" => cx.host().perform(Change::Auto.tool(&self.name))?.checked()?.trim_end() };
        Ok(String::new())
    }
}

impl State for Set {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let Choice { name, path } = &self.choice;
        if probe.host().chosen_alternative(name).as_ref() == Some(path) {
            Ok(Check::Satisfied(format!("Alternative for {name} already set to {path}")))
        } else if probe.host().has_alternative(name, path)? {
            Ok(pending(format!("Alternative for {name} will be set to path {path}")))
        } else {
            Err(Error::execution(format!("Alternative {path} for {name} doesn't exist")))
        }
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (Choice { name, path }, host) = (&self.choice, cx.host());
        let reply = host.perform(Change::Set(path).tool(name))?;
        if host.chosen_alternative(name).as_ref() != Some(path) {
            return Err(Error::execution(format!("Alternative for {name} not updated: {}", reply.complaint())));
        }
        *changes = self.extra_keys();
        Ok(format!("Alternative for {name} set to path {path}"))
    }

    fn extra_keys(&self) -> Map {
        map! { "path" => &self.choice.path }
    }
}
