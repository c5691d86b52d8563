//! `rabbitmq_vhost.*`, `rabbitmq_plugin.*` and `rabbitmq_cluster.*` states.

use super::system::{ANYONE, Server};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::modules::common::known;

states! {
    /// Have a virtual host.
    struct VhostPresent as "rabbitmq_vhost.present", Reads {
        /// Its name.
        name: String,
    }

    /// Have no such virtual host.
    struct VhostAbsent as "rabbitmq_vhost.absent", Reads {
        /// Its name.
        name: String,
    }

    struct Plugin {
        /// The plugin.
        name: String,
        server: Server,
    }

    /// Have a plugin enabled.
    struct Enabled as "rabbitmq_plugin.enabled", Reads { plugin: Plugin }

    /// Have a plugin disabled.
    struct Disabled as "rabbitmq_plugin.disabled", Reads { plugin: Plugin }

    /// Have this node in a cluster. Joining discards the node's own data.
    struct Joined as "rabbitmq_cluster.joined" | "rabbitmq_cluster.join", Reads {
        _name: crate::engine::Ignored = None,
        /// The host of a node that is in the cluster.
        host: String,
        /// The part of that node's name before the `@`.
        user: String = "rabbit",
        /// Join as a RAM node.
        ram_node: bool = false,
        server: Server,
    }
}

pub fn from_to(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    map! { "old" => old.into(), "new" => new.into() }
}

/// The plan is what will be reported as changed.
pub fn unless_done(is_done: bool, done: String, to_do: String, changes: Map) -> Result<Check<Map>> {
    Ok(if is_done { Check::Satisfied(done) } else { Check::Change(changes.clone(), Outcome::pending(to_do, changes)) })
}

impl State for VhostPresent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let (exists, it) =
            (known!(ANYONE.vhosts(probe.host())).contains_key(&*self.name), format!("Virtual Host '{}'", self.name));
        unless_done(exists, format!("{it} already exists."), format!("{it} will be created."), from_to("", &self.name))
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        ANYONE.change(cx.host(), &["add_vhost"], &[&self.name]).inspect(|_| *changes = plan)
    }
}

impl State for VhostAbsent {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let (exists, it) =
            (known!(ANYONE.vhosts(probe.host())).contains_key(&*self.name), format!("Virtual Host '{}'", self.name));
        unless_done(!exists, format!("{it} is not present."), format!("{it} will be removed."), from_to(&self.name, ""))
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        ANYONE.change(cx.host(), &["delete_vhost"], &[&self.name]).inspect(|_| *changes = plan)
    }
}

impl Plugin {
    fn is_done(&self, probe: &Probe, action: &str) -> Result<bool> {
        Ok(self.server.plugins(probe.host(), true)?.contains(&self.name) == (action == "enable"))
    }

    fn check(&self, probe: &Probe, action: &str, changes: Map) -> Result<Check<Map>> {
        let (is_done, it) = (known!(self.is_done(probe, action)), format!("Plugin '{}'", self.name));
        unless_done(is_done, format!("{it} is already {action}d."), format!("{it} is set to be {action}d."), changes)
    }

    fn apply(&self, cx: &Ctx, action: &str) -> Result<String> {
        let said = self.server.switch_plugin(cx.host(), action, &self.name)?;
        if !self.is_done(&Probe::new(cx), action)? {
            return Err(Error::execution(format!("Plugin '{}' was not {action}d: {said}", self.name)));
        }
        Ok(format!("Plugin '{}' was {action}d.", self.name))
    }
}

impl State for Enabled {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        self.plugin.check(probe, "enable", from_to("", &self.plugin.name))
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.plugin.apply(cx, "enable").inspect(|_| *changes = plan)
    }
}

impl State for Disabled {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        self.plugin.check(probe, "disable", from_to(&self.plugin.name, ""))
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.plugin.apply(cx, "disable").inspect(|_| *changes = plan)
    }
}

impl State for Joined {
    type Plan = Map;

    fn check(&self, probe: &Probe) -> Result<Check<Map>> {
        let node = format!("{}@{}", self.user, self.host);
        let is_in = known!(self.server.nodes(probe.host())).contains(&node.as_str().into());
        unless_done(
            is_in,
            "Already in cluster".into(),
            format!("Node is set to join cluster {node}"),
            from_to("", &node),
        )
    }

    fn apply(&self, plan: Map, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.server.join(cx.host(), &format!("{}@{}", self.user, self.host), self.ram_node).inspect(|_| *changes = plan)
    }
}
