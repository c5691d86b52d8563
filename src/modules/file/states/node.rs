//! `file.mknod`.

use rustix::fs::FileType;

use super::{fail, require_name};
use crate::base::{Map, Result};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::{Follow, Ownership};
use crate::modules::file::functions::nodes::{Node, device_numbers, kind_of};

states! {
    /// Make a device node or a named pipe, and give it its owner and mode. Nothing that is in the way is replaced.
    pub struct Mknod as "file.mknod", Reads { node: Node }
}

impl State for Mknod {
    /// For one that exists, the changes to its owner and mode.
    type Plan = Option<Map>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (node, name, host) = (&self.node, &self.node.name, probe.host());
        require_name(name, "mknod")?;
        let ((kind, title), owner) = (node.kind()?, node.owner(host));
        let Some(info) = host.info(name, true)?.filter(|info| kind_of(info) == kind) else {
            if host.is_file(name) {
                return fail(format!("File {name} exists and is not a {}. Refusing to continue", title.to_lowercase()));
            }
            let preview = Outcome::pending(format!("{title} {name} is set to be created"), Map::new());
            return Ok(match host.info(name, false)? {
                Some(_) => Check::Unmet { why: node.obstacle(), preview },
                None => Check::Change(None, preview),
            });
        };
        let [major, minor] = device_numbers(&info);
        if kind != FileType::Fifo && [major, minor] != [node.major, node.minor] {
            return fail(format!(
                "{title} {name} exists and has a different major/minor {major}/{minor}. Refusing to continue"
            ));
        }
        let changes = owner.changes(Ownership::of(&info));
        if changes.is_empty() {
            return Ok(Check::Satisfied(format!("{title} {name} is in the correct state")));
        }
        let preview = Outcome::pending("", changes.clone());
        Ok(match owner.lack() {
            Some(why) => Check::Unmet { why, preview },
            None => Check::Change(Some(changes), preview),
        })
    }

    fn apply(&self, plan: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (node, host) = (&self.node, cx.host());
        *changes = match plan {
            Some(planned) => host.set_ownership(&node.name, Follow::Trusted, node.owner(host).ids).map(|()| planned)?,
            None => node.make(host)?,
        };
        Ok(String::new())
    }
}
