//! `host.*`: names and addresses in /etc/hosts.

use std::cell::RefCell;

use super::functions::open;
use super::system::{HostsFile, is_address};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Bound, Check, Ctx, Effect, Field, OneOrMany, Outcome, Probe, Shape, Signature, State, states};

states! {
    /// Give a name its addresses in the hosts file.
    ///
    /// Example:
    ///
    ///     db.example.com:
    ///       host.present:
    ///         - ip: 192.0.2.5
    struct Present as "host.present", Reads {
        /// The name.
        name: String,
        /// The address, or a list of them.
        ip: OneOrMany<String>,
        /// A comment for their lines.
        comment: Option<String> = None,
        /// Take the name from all other addresses.
        clean: bool = false,
        warnings: Warnings,
    }

    /// Take a name from addresses in the hosts file.
    struct Absent as "host.absent", Reads {
        /// The name.
        name: String,
        /// The address, or a list of them.
        ip: OneOrMany<String>,
    }

    /// Give an address these names alone in the hosts file.
    struct Only as "host.only", Reads {
        /// The address.
        name: String,
        /// The names. With none, the address is removed.
        hostnames: Option<OneOrMany<String>>,
    }
}

/// What the check found, for the report of any result. It takes no argument.
#[derive(Default)]
struct Warnings(RefCell<Vec<String>>);

impl Field for Warnings {
    const SHAPE: Shape = Shape::Group(&Signature { names: &[], effect: Effect::Reads, doc: "", parameters: &[] });

    fn take(_: &mut Bound) -> Result<Self> {
        Ok(Self::default())
    }
}

/// The file as it is to be, and the report once it is saved.
type HostsPlan = (HostsFile, Outcome);

fn save((hosts, report): HostsPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
    hosts.save(cx.host()).and_then(|()| report.into_applied(changes))
}

/// Each step's comment in a dry run and in a real one, and the changes.
#[derive(Default)]
struct Steps {
    foreseen: Vec<String>,
    done: Vec<String>,
    changes: Map,
}

impl Steps {
    fn say(&mut self, foreseen: String, done: String) {
        self.foreseen.push(foreseen);
        self.done.push(done);
    }

    fn record(&mut self, kind: &str, address: &str, text: &str) {
        if let Value::Map(addresses) = self.changes.entry(kind.into()).or_insert(Map::new().into()) {
            addresses.insert(address.into(), vec![text].into());
        }
    }

    fn conclude(self, hosts: HostsFile, foreseen_changes: Map) -> Check<HostsPlan> {
        if self.changes.is_empty() {
            return Check::Satisfied(self.done.join("\n"));
        }
        let report = Outcome::settled(true, self.done.join("\n"), self.changes);
        Check::Change((hosts, report), Outcome::pending(self.foreseen.join("\n"), foreseen_changes))
    }
}

impl State for Present {
    type Plan = HostsPlan;

    fn check(&self, probe: &Probe) -> Result<Check<HostsPlan>> {
        let (name, wanted, mut hosts, mut steps) = (&self.name, &self.ip.0, open(probe)?, Steps::default());
        if wanted.is_empty() {
            return Err(Error::execution(format!("No IP address is given for {name}")));
        }
        if let Some(address) = wanted.iter().find(|address| !is_address(address)) {
            return Err(Error::execution(format!("Invalid IP Address for {name} ({address})")));
        }
        let (before, comment) =
            (hosts.addresses(name), self.comment.as_deref().map(str::trim).filter(|it| !it.is_empty()));
        let uncommented: Vec<_> = wanted.iter().filter(|address| hosts.comment(address) != comment).collect();
        let lacks_comment = |address: &String| comment.filter(|_| uncommented.contains(&address));
        let (right, other): (Vec<_>, Vec<_>) = before.iter().partition(|address| wanted.contains(address));
        for address in right.into_iter().filter(|address| lacks_comment(address).is_none()) {
            let line = format!("Host {name} ({address}) already present");
            steps.say(line.clone(), line);
        }
        for address in wanted {
            if !hosts.has(address, name) {
                hosts.add(address, name)?;
                steps.say(format!("Host {name} ({address}) would be added"), format!("Added host {name} ({address})"));
                steps.record("added", address, name);
            }
        }
        for (address, comment) in wanted.iter().filter_map(|address| Some((address, lacks_comment(address)?))) {
            hosts.set_comment(address, comment)?;
            steps.say(
                format!("Comment for {address} ({comment}) would be added"),
                format!("Set comment for host {address} ({comment})"),
            );
            steps.record("comment_added", address, comment);
        }
        for address in other {
            if self.clean {
                hosts.remove(address, name);
                steps.say(
                    format!("Host {name} ({address}) would be removed"),
                    format!("Removed host {name} ({address})"),
                );
                steps.record("removed", address, name);
            } else {
                self.warnings.0.borrow_mut().push(format!(
                    "Host {name} present for IP address {address}. To get rid of this warning, either run this state \
                     with 'clean' set to True to remove {name} from {address}, or add {address} to the 'ip' argument."
                ));
            }
        }
        let changes = steps.changes.clone();
        Ok(steps.conclude(hosts, changes))
    }

    fn apply(&self, plan: HostsPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        save(plan, cx, changes)
    }

    fn extra_keys(&self) -> Map {
        let warnings = self.warnings.0.take();
        if warnings.is_empty() {
            Map::new()
        } else {
            map! { "warnings" => warnings }
        }
    }
}

impl State for Absent {
    type Plan = HostsPlan;

    fn check(&self, probe: &Probe) -> Result<Check<HostsPlan>> {
        let (name, mut hosts, mut steps) = (&self.name, open(probe)?, Steps::default());
        for address in &self.ip.0 {
            if hosts.has(address, name) {
                hosts.remove(address, name);
                steps.say(
                    format!("Host {name} ({address}) needs to be removed"),
                    format!("Removed host {name} ({address})"),
                );
                steps.changes = map! { "host" => name };
            } else {
                let line = format!("Host {name} ({address}) already absent");
                steps.say(line.clone(), line);
            }
        }
        Ok(steps.conclude(hosts, Map::new()))
    }

    fn apply(&self, plan: HostsPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        save(plan, cx, changes)
    }
}

impl State for Only {
    type Plan = HostsPlan;

    fn check(&self, probe: &Probe) -> Result<Check<HostsPlan>> {
        let (address, mut hosts) = (&self.name, open(probe)?);
        let new: Vec<_> = self
            .hostnames
            .as_ref()
            .ok_or_else(|| Error::execution("'hostnames' must be a name or a list"))?
            .0
            .iter()
            .flat_map(|names| names.trim().split([' ', '\t']))
            .filter(|it| !it.is_empty())
            .collect();
        let (old, new) = (hosts.names(address).join(" "), new.join(" "));
        if old == new {
            return Ok(Check::Satisfied(format!("IP address {address} already set to \"{new}\"")));
        }
        hosts.set(address, &new, None)?;
        let change = format!("{address} from \"{old}\" to \"{new}\"");
        let changes = map! { address => map! { "old" => old, "new" => new } };
        let report = Outcome::settled(true, format!("successfully changed {change}"), changes);
        Ok(Check::Change((hosts, report), Outcome::pending(format!("Would change {change}"), Map::new())))
    }

    fn apply(&self, plan: HostsPlan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        save(plan, cx, changes)
    }
}
