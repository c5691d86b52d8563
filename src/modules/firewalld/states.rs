//! `firewalld.*` states.

use super::system::{Scope, covers, describe_forward, parse_forward, reload, zones};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Check, Ctx, OneOrMany, Outcome, Probe, State, Unfinished, states};
use crate::host::Observer;
use crate::modules::common::{Toggle, known};

const RELOAD: &str = "firewalld reload";

states! {
    /// Have a zone with these settings. A change is saved, and then firewalld is reloaded.
    struct Present as "firewalld.present", Reads {
        /// The zone.
        name: String,
        /// ICMP types to block.
        block_icmp: OneOrMany<String> = None,
        /// Block no others.
        prune_block_icmp: bool = false,
        /// Make it the default zone.
        default: bool = false,
        /// Whether it masquerades.
        masquerade: Toggle = None,
        /// Ports to open, such as `80/tcp`.
        ports: OneOrMany<String> = None,
        /// Close all others.
        prune_ports: bool = false,
        /// Ports to forward, as `FROM:TO:PROTOCOL` and perhaps `:ADDRESS`.
        port_fwd: OneOrMany<String> = None,
        /// Forward no others.
        prune_port_fwd: bool = false,
        /// Services to allow.
        services: OneOrMany<String> = None,
        /// Allow no others.
        prune_services: bool = false,
        /// Its interfaces.
        interfaces: OneOrMany<String> = None,
        /// Remove all others.
        prune_interfaces: bool = false,
        /// Its source addresses.
        sources: OneOrMany<String> = None,
        /// Remove all others.
        prune_sources: bool = false,
        /// Its rich rules.
        rich_rules: OneOrMany<String> = None,
        /// Remove all others.
        prune_rich_rules: bool = false,
    }

    /// Have a service with just these ports and protocols.
    struct Service as "firewalld.service", Reads {
        /// The service.
        name: String,
        /// Such as `80/tcp`.
        ports: OneOrMany<String> = None,
        /// Such as `gre`.
        protocols: OneOrMany<String> = None,
    }
}

/// Options for firewall-cmd, and the entry in `changes` that they make.
struct Step {
    scope: Scope,
    options: Vec<String>,
    change: Map,
}

#[derive(Default)]
pub struct Plan(Vec<Step>);

/// One of the lists of a zone or a service.
struct List<'a> {
    /// Its key in `changes`.
    key: &'a str,
    /// firewall-cmd's word for an item.
    item: &'a str,
    now: Vec<String>,
    wanted: Vec<String>,
    prunes: bool,
}

impl List<'_> {
    fn is_among(&self, all: &[String], one: &str) -> bool {
        match self.item {
            "port" => covers(all, one),
            "rich-rule" => all.iter().any(|it| rule_words(it) == rule_words(one)),
            // firewalld has a MAC address in capitals.
            "source" if !one.starts_with("ipset:") => all.iter().any(|it| it.eq_ignore_ascii_case(one)),
            _ => all.iter().any(|it| it == one),
        }
    }
}

fn rule_words(rule: &str) -> Vec<String> {
    shlex::split(rule).unwrap_or(vec![rule.into()])
}

/// firewalld prints a rule's parts in an order of its own. This is the rule as it has it, if it does.
fn as_listed(host: &Observer, zone: &Scope, rule: &str, listed: &[String]) -> Result<String> {
    let sorted = |rule: &str| {
        let mut words = rule_words(rule);
        words.sort();
        words
    };
    let quoted = |word: &str| word.split_once('=').map_or(word.into(), |(key, value)| format!("{key}=\"{value}\""));
    let alike: Vec<_> = listed.iter().filter(|it| sorted(it) == sorted(rule)).collect();
    Ok(match alike[..] {
        [one] if rule_words(one) == rule_words(rule) || zone.has(host, &format!("--query-rich-rule={rule}"))? => {
            one.clone()
        }
        _ if rule.contains(['"', '\'']) => rule.into(),
        _ => rule.split_whitespace().map(quoted).collect::<Vec<_>>().join(" "),
    })
}

impl Plan {
    fn push(&mut self, scope: Scope, options: Vec<String>, key: &str, [old, new]: [Value; 2]) {
        self.0.push(Step { scope, options, change: map! { key => map! { "old" => old, "new" => new } } });
    }

    fn compare(&mut self, scope: &Scope, list: List) {
        let (kept, extra): (Vec<_>, Vec<_>) =
            list.now.iter().cloned().partition(|it| !list.prunes || list.is_among(&list.wanted, it));
        let missing: Vec<_> = list.wanted.iter().filter(|it| !list.is_among(&kept, it)).cloned().collect();
        let each = |verb, items: &[String]| items.iter().map(|it| format!("--{verb}-{}={it}", list.item)).collect();
        // Nothing is removed until the new items have been accepted. A removal may take one of them along.
        let repeats = !extra.is_empty() && matches!(list.item, "port" | "rich-rule");
        let options: [Vec<_>; 3] =
            [each("add", &missing), each("remove", &extra), each("add", if repeats { &missing } else { &[] })];
        if missing.is_empty() && extra.is_empty() {
            return;
        }
        let new = if list.prunes { list.wanted } else { [kept, missing].concat() };
        let show = |it: &String| if list.item == "forward-port" { describe_forward(it) } else { it.into() };
        self.push(scope.clone(), options.concat(), list.key, [list.now, new].map(|all| all.iter().map(show).collect()));
    }

    fn check(self, name: &str, probe: &Probe) -> Result<Check<Self>> {
        if self.0.is_empty() && !Unfinished::step(probe, RELOAD)?.is_recorded() {
            return Ok(Check::Satisfied(format!("'{name}' is already in the desired state.")));
        }
        let changes = self.0.iter().flat_map(|step| step.change.clone()).collect();
        Ok(Check::Change(self, Outcome::pending(format!("Configuration for '{name}' will change."), changes)))
    }

    /// What was saved before a failure is loaded too, since a later run would find nothing to do for it.
    fn apply(self, name: &str, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let unloaded = Unfinished::step(&Probe::new(cx), RELOAD)?;
        let is_owed = unloaded.is_recorded();
        unloaded.record(cx.host())?;
        let done = self.0.into_iter().try_for_each(|step| {
            for (at, option) in step.options.iter().enumerate() {
                if let Err(error) = step.scope.change(cx.host(), option) {
                    changes.extend((at > 0).then(|| ("partly".into(), step.options[..at].to_vec().into())));
                    return Err(error);
                }
            }
            changes.extend(step.change);
            Ok(())
        });
        let reloaded = if changes.is_empty() && !is_owed { Ok(()) } else { reload(cx.host()).map(drop) };
        let reloaded = reloaded.and_then(|()| unloaded.clear(cx.host()));
        changes.extend((is_owed && reloaded.is_ok()).then(|| ("reloaded".into(), true.into())));
        done.and(reloaded).map(|()| format!("'{name}' was configured."))
    }
}

impl State for Present {
    type Plan = Plan;

    fn check(&self, probe: &Probe) -> Result<Check<Plan>> {
        let (name, host, mut plan) = (&self.name, probe.host(), Plan::default());
        let (zone, all) = (Scope::zone(Some(name), true), known!(Scope::new(true).words(host, "--get-zones")));
        let listed = if all.contains(name) { zones(&zone.ask(host, "--list-all")?) } else { Map::new() };
        if !all.contains(name) {
            plan.push(Scope::new(true), vec![format!("--new-zone={name}")], name, [all.into(), name.into()]);
        }
        let now = |key: &str| -> Vec<String> {
            let lines = listed.values().filter_map(|zone| zone.get(key)?.as_list()).flatten().filter_map(Value::as_str);
            let items = lines.flat_map(|line| line.split(if key == "rich rules" { '\n' } else { ' ' }));
            items.filter(|item| !item.is_empty()).map(Into::into).collect()
        };
        let masquerades = now("masquerade") == ["yes"];
        if self.masquerade.0 == Some(!masquerades) {
            let (verb, word) = if masquerades { ("remove", "disabled") } else { ("add", "set") };
            let change = [masquerades.into(), format!("Masquerading successfully {word}.").into()];
            plan.push(zone.clone(), vec![format!("--{verb}-masquerade")], "masquerade", change);
        }
        let forwards = self.port_fwd.0.iter().map(|it| parse_forward(it)).collect::<Result<_>>()?;
        let listed_rules = now("rich rules");
        let rules = self.rich_rules.0.iter().map(|it| as_listed(host, &zone, it.trim(), &listed_rules));
        for (key, item, setting, wanted, prunes) in [
            ("icmp_types", "icmp-block", "icmp-blocks", self.block_icmp.0.clone(), self.prune_block_icmp),
            ("ports", "port", "ports", self.ports.0.clone(), self.prune_ports),
            ("port_fwd", "forward-port", "forward-ports", forwards, self.prune_port_fwd),
            ("services", "service", "services", self.services.0.clone(), self.prune_services),
            ("interfaces", "interface", "interfaces", self.interfaces.0.clone(), self.prune_interfaces),
            ("sources", "source", "sources", self.sources.0.clone(), self.prune_sources),
            ("rich_rules", "rich-rule", "rich rules", rules.collect::<Result<_>>()?, self.prune_rich_rules),
        ] {
            plan.compare(&zone, List { key, item, now: now(setting), wanted, prunes });
        }
        let default = self.default.then(|| Scope::new(false).ask(host, "--get-default-zone")).transpose()?;
        if let Some(old) = default.filter(|old| old != name) {
            // Last, so that the zone has its openings before it gets the host's traffic.
            let options = vec!["--reload".into(), format!("--set-default-zone={name}")];
            plan.push(Scope::new(false), options, "default", [old.into(), name.into()]);
        }
        plan.check(name, probe)
    }

    fn apply(&self, plan: Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        plan.apply(&self.name, cx, changes)
    }
}

impl State for Service {
    type Plan = Plan;

    fn check(&self, probe: &Probe) -> Result<Check<Plan>> {
        let (name, host, mut plan) = (&self.name, probe.host(), Plan::default());
        let (service, exists) =
            (Scope::service(name), known!(Scope::new(true).words(host, "--get-services")).contains(name));
        for (key, item, wanted) in [("ports", "port", &self.ports), ("protocols", "protocol", &self.protocols)] {
            let now = if exists { service.words(host, &format!("--get-{key}"))? } else { Vec::new() };
            plan.compare(&service, List { key, item, now, wanted: wanted.0.clone(), prunes: true });
        }
        if !exists {
            let change = if plan.0.is_empty() {
                map! { "created" => name }
            } else {
                Map::new()
            };
            plan.0.insert(0, Step { scope: Scope::new(true), options: vec![format!("--new-service={name}")], change });
        }
        plan.check(name, probe)
    }

    fn apply(&self, plan: Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        plan.apply(&self.name, cx, changes)
    }
}
