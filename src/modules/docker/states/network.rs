//! `docker_network.*`

use super::with_engine;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Keywords, Outcome, Probe, State, Words, states};
use crate::host::Host;
use crate::modules::docker::system::compare::endpoints;
use crate::modules::docker::system::specification::Translation;
use crate::modules::docker::system::{Engine, networks};

states! {
    /// Have a network with these options. One that differs is replaced.
    struct Present as "docker_network.present", Reads {
        /// Its name.
        name: String,
        _translation: Translation,
        /// Containers to put on it.
        containers: Option<Words> = None,
        /// Without `containers`: put those of a replaced network on the new one.
        reconnect: bool = true,
        /// `driver`, `options`, `labels`, `internal`, `attachable`, `enable_ipv6`, `scope`, `ingress`, `subnet`,
        /// `gateway`, `iprange`, `aux_addresses`, `ipam_pools`, `ipam_driver`, `ipam_opts` and `ipam`.
        options: Keywords,
    }

    /// Have no such network. Its containers are taken off it.
    struct Absent as "docker_network.absent", Reads {
        /// Its name.
        name: String,
    }
}

pub struct Plan {
    engine: Engine,
    old: Option<Value>,
    differences: Map,
    /// Each container's name, with its options on the network.
    joining: Vec<(String, Value)>,
}

fn note(changes: &mut Map, title: &str, name: &str) {
    if let Value::List(names) = changes.entry(title.into()).or_insert(Value::List(Vec::new())) {
        names.push(name.into());
    }
}

/// Stopped containers are taken off too, or they could not start again.
fn remove(engine: &Engine, host: &Host, name: &str, changes: &mut Map) -> Result<()> {
    for (container, _) in engine.users_of(name)? {
        engine.disconnect(host, &container, name)?;
        note(changes, "disconnected", &container);
    }
    engine.remove_network(host, name)
}

fn restore(engine: &Engine, host: &Host, name: &str, old: &Value, users: &[(String, Value)]) -> Result<()> {
    let fields = ["Name", "Driver", "IPAM", "Options", "Labels", "Internal", "Attachable", "EnableIPv6"];
    let request = fields.into_iter().filter_map(|field| Some((field.into(), old.get(field)?.clone()))).collect();
    engine.post(host, "/networks/create", request)?;
    users.iter().try_for_each(|(container, endpoint)| engine.connect(host, container, name, endpoint).map(drop))
}

impl Engine {
    fn users_of(&self, network: &str) -> Result<Vec<(String, Value)>> {
        let mut users = Vec::new();
        for listed in self.get("/containers/json?all=1")?.as_list().unwrap_or_default() {
            let Some(id) = listed.get("Id").filter(|_| endpoints(listed).contains_key(network)) else { continue };
            let container = self.existing(&id.to_string())?;
            users
                .extend(endpoints(&container.about).shift_remove(network).map(|endpoint| (container.name(), endpoint)));
        }
        Ok(users)
    }
}

impl Present {
    fn request(&self) -> Result<Map> {
        networks::request(&self.name, &self.options.to_map())
    }
}

impl State for Present {
    type Plan = Plan;

    fn check(&self, probe: &Probe) -> Result<Check<Plan>> {
        let (name, request) = (&self.name, self.request()?);
        with_engine(probe, |engine| {
            let old = engine.network(name)?;
            let differences = old.as_ref().map(|old| networks::differences(old, &request)).unwrap_or_default();
            let users = if old.is_some() { engine.users_of(name)? } else { Vec::new() };
            let mut joining = Vec::new();
            for wanted in self.containers.iter().flat_map(|names| &names.0) {
                let kept = users.iter().find(|(name, _)| name == wanted);
                if engine.container(wanted)?.is_none() {
                    log::warn!("The container {wanted} does not exist, so it is not put on the network {name}");
                } else if kept.is_none() || !differences.is_empty() {
                    joining.push(kept.cloned().unwrap_or((wanted.clone(), Map::new().into())));
                }
            }
            if self.containers.is_none() && self.reconnect && !differences.is_empty() {
                joining = users;
            }
            let names: Vec<_> = joining.iter().map(|(name, _)| name.clone()).collect();
            let preview = match (&old, differences.is_empty()) {
                (None, _) => Outcome::pending("Network will be created", Map::new()),
                (_, false) => {
                    Outcome::pending("Network would be recreated with new config", map! { name => differences.clone() })
                }
                _ if names.is_empty() => return Ok(Check::Satisfied(in_order(name))),
                _ => Outcome::pending("Containers would be connected", map! { "connected" => names }),
            };
            Ok(Check::Change(Plan { engine, old, differences, joining }, preview))
        })
    }

    fn apply(&self, Plan { engine, old, differences, joining }: Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name, is_replaced) = (cx.host(), &self.name, !differences.is_empty());
        let users = if is_replaced { engine.users_of(name)? } else { Vec::new() };
        if is_replaced {
            remove(&engine, host, name, changes)?;
            changes.insert(name.into(), differences.into());
        }
        if is_replaced || old.is_none() {
            if let Err(error) = engine.post(host, "/networks/create", self.request()?) {
                let sequel = match old.map(|old| restore(&engine, host, name, &old, &users).map(|()| changes.clear())) {
                    Some(Ok(())) => "\nThe old one is back.".into(),
                    Some(Err(fault)) => format!("\nThe old one could not be put back: {fault}"),
                    None => String::new(),
                };
                return Err(error.reworded(|why| format!("Failed to create network '{name}': {why}{sequel}")));
            }
            changes.insert(if is_replaced { "recreated" } else { "created" }.into(), true.into());
        }
        let mut failures = Vec::new();
        for (container, endpoint) in joining {
            // Its fixed address may lie outside the new subnets.
            let mut automatic = endpoint.as_map().cloned().unwrap_or_default();
            automatic.shift_remove("IPAMConfig");
            let connect = |endpoint: &Value| engine.connect(host, &container, name, endpoint);
            let with_any_address = |_| connect(&automatic.into()).inspect(|_| note(changes, "new_address", &container));
            if let Err(error) = connect(&endpoint).or_else(with_any_address) {
                failures.push(format!("{container}: {error}"));
                continue;
            }
            let mut was_on = false;
            if let Some(Value::List(off)) = changes.get_mut("disconnected") {
                was_on = off.extract_if(.., |it| it.as_str() == Some(&container)).count() > 0;
            }
            note(changes, if was_on { "reconnected" } else { "connected" }, &container);
        }
        changes.retain(|_, change| change.is_truthy());
        match (old, is_replaced) {
            _ if !failures.is_empty() => Err(Error::execution(format!("Failed to connect {}", failures.join("; ")))),
            (None, _) => Ok(format!("Network '{name}' created")),
            (_, true) => Ok(format!("Network '{name}' was replaced with updated config")),
            _ => Ok(in_order(name)),
        }
    }
}

fn in_order(name: &str) -> String {
    format!("Network '{name}' already exists, and is configured as specified")
}

impl State for Absent {
    type Plan = Engine;

    fn check(&self, probe: &Probe) -> Result<Check<Engine>> {
        let name = &self.name;
        with_engine(probe, |engine| {
            Ok(match engine.network(name)? {
                None => Check::Satisfied(format!("Network '{name}' already absent")),
                Some(_) => {
                    Check::Change(engine, Outcome::pending(format!("Network '{name}' will be removed"), Map::new()))
                }
            })
        })
    }

    fn apply(&self, engine: Engine, cx: &Ctx, changes: &mut Map) -> Result<String> {
        remove(&engine, cx.host(), &self.name, changes)?;
        changes.insert("removed".into(), true.into());
        Ok(format!("Removed network '{}'", self.name))
    }
}
