//! `rabbitmq_policy.*` and `rabbitmq_upstream.*` states.

use super::states::{from_to, unless_done};
use super::system::{Server, Upstream, json_text};
use crate::base::{Map, Result, Value, json};
use crate::engine::{Check, Ctx, Probe, State, states};
use crate::modules::common::{Given, known};
use crate::modules::firewall::pending;

states! {
    /// Have a policy.
    struct PolicyPresent as "rabbitmq_policy.present", Reads {
        /// Its name.
        name: String,
        /// A regular expression for the queues and exchanges that it is for.
        pattern: String,
        /// Its settings, as a dict or JSON text.
        definition: Value,
        /// The highest of those that match wins.
        priority: i64 = 0,
        /// Its virtual host.
        vhost: String = "/",
        server: Server,
        /// `queues`, `exchanges` or `all`.
        apply_to: Given<String> = None,
    }

    /// Have no such policy.
    struct PolicyAbsent as "rabbitmq_policy.absent", Reads {
        /// Its name.
        name: String,
        /// Its virtual host.
        vhost: String = "/",
        server: Server,
    }

    /// Have a federation upstream with just these settings.
    struct UpstreamPresent as "rabbitmq_upstream.present", Reads { upstream: Upstream }

    /// Have no such federation upstream.
    struct UpstreamAbsent as "rabbitmq_upstream.absent", Reads {
        /// Its name.
        name: String,
        server: Server,
    }
}

impl State for PolicyPresent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let (it, definition) =
            (format!("Policy {} {}", self.vhost, self.name), json::parse(&json_text(&self.definition))?);
        let done = format!("{it} is already present");
        let Some(old) = known!(self.server.policies(probe.host(), &self.vhost)).swap_remove(&*self.name) else {
            return unless_done(false, done, format!("{it} is set to be created"), from_to(Map::new(), &self.name));
        };
        let now = |key| old.get(key).map(json_text).unwrap_or_default();
        let parts = [
            ("Pattern", now("pattern") != self.pattern),
            ("Definition", json::parse(&now("definition"))? != definition),
            ("Applyto", self.apply_to.0.as_ref().is_some_and(|it| *it != now("apply_to"))),
            ("Priority", now("priority") != self.priority.to_string()),
        ];
        let updates: Vec<_> = parts.into_iter().filter_map(|(part, differs)| differs.then_some(part)).collect();
        unless_done(updates.is_empty(), done, format!("{it} is set to be updated"), from_to(old, updates))
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let operands = [&*self.name, &self.pattern, &json_text(&self.definition)];
        let said = self.server.set_policy(cx.host(), &self.vhost, operands, self.priority, self.apply_to.0.as_deref());
        said.inspect(|_| *changes = plan)
    }
}

impl State for PolicyAbsent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let (Self { name, vhost, server }, host) = (self, probe.host());
        let exists =
            known!(server.vhosts(host)).contains_key(&**vhost) && server.policies(host, vhost)?.contains_key(&**name);
        let it = format!("Policy '{vhost} {name}'");
        unless_done(!exists, format!("{it} is not present."), format!("{it} will be removed."), from_to(name, ""))
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.server.change(cx.host(), &["clear_policy", "-p", &self.vhost], &[&self.name])?;
        *changes = plan;
        Ok("Deleted".into())
    }
}

impl State for UpstreamPresent {
    type Plan = (&'static str, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, new) = (&self.upstream.name, self.upstream.settings());
        let plan = match known!(self.upstream.server.upstreams(probe.host())).get(&**name) {
            None => ("created", from_to(Value::Null, new)),
            Some(old) => {
                let old = json::parse(&json_text(old))?.as_map().cloned().unwrap_or_default();
                old.get("uri").into_iter().for_each(|uri| probe.secrets().add_argument("uri", uri));
                let unlike = |one: &Map, other: &Map| -> Map {
                    one.clone().into_iter().filter(|(key, value)| other.get(key) != Some(value)).collect()
                };
                let mut changes = from_to(unlike(&old, &new), unlike(&new, &old));
                changes.retain(|_, part| part.is_truthy());
                if changes.is_empty() {
                    return Ok(Check::Satisfied(format!("Upstream \"{name}\" already present as specified.")));
                }
                ("updated", changes)
            }
        };
        let comment = format!("Upstream \"{name}\" would have been {}.", plan.0);
        Ok(pending(plan, comment))
    }

    fn apply(&self, (word, account): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.upstream.set(cx.host())?;
        *changes = account;
        Ok(format!("Upstream \"{}\" {word}.", self.upstream.name))
    }
}

impl State for UpstreamAbsent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        let name = &self.name;
        Ok(match known!(self.server.upstreams(probe.host())).contains_key(&**name) {
            true => pending((), format!("Upstream \"{name}\" would have been deleted.")),
            false => Check::Satisfied(format!("The upstream \"{name}\" is already absent.")),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.server.change(cx.host(), &["clear_parameter", "federation-upstream"], &[&self.name])?;
        *changes = from_to(&self.name, Value::Null);
        Ok(format!("Upstream \"{}\" has been deleted.", self.name))
    }
}
