//! `group.present` and `group.absent`.

use super::functions::{describe, find};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::accounts::{Group, GroupChange};
use crate::modules::common::{Given, Names, old_and_new};

states! {
    /// Make sure that a group exists.
    ///
    /// Example:
    ///
    ///     ops:
    ///       group.present:
    ///         - addusers: [deploy]
    struct Present as "group.present", Reads {
        /// Its name.
        name: String,
        /// Its id; the next free one unless given.
        gid: Given<u32> = None,
        /// Take a new group's id from the range for system groups.
        system: bool = false,
        /// Users who must be members.
        addusers: Option<Names> = None,
        /// Users who must not be.
        delusers: Option<Names> = None,
        /// All of its members. It cannot go with `addusers` or `delusers`.
        members: Option<Names> = None,
        /// Allow a `gid` that another group has.
        non_unique: bool = false,
        /// Look only at /etc/group, and write there even if a directory service has this name.
        local: bool = false,
    }

    /// Make sure that a group does not exist.
    struct Absent as "group.absent", Reads {
        /// Its name.
        name: String,
        /// Look only at /etc/group.
        local: bool = false,
    }
}

fn names(given: &Option<Names>) -> &[String] {
    given.as_ref().map_or(&[], |names| &names.0)
}

impl Present {
    fn gaps<'a>(&'a self, group: &'a Group) -> Vec<GroupChange<'a>> {
        let is_member = |name: &&String| group.members.contains(name);
        let gid = self.gid.0.filter(|gid| *gid != group.gid);
        let mut gaps: Vec<_> =
            gid.map(|gid| GroupChange::Gid { gid, may_share: self.non_unique }).into_iter().collect();
        match self.members.as_ref().map(|members| &members.0[..]) {
            Some([]) => gaps.extend(group.members.iter().map(|name| GroupChange::Remove(name))),
            Some(all) if all.iter().any(|it| !is_member(&it)) || group.members.iter().any(|it| !all.contains(it)) => {
                gaps.push(GroupChange::Members(all));
            }
            _ => {}
        }
        gaps.extend(names(&self.addusers).iter().filter(|it| !is_member(it)).map(|name| GroupChange::Add(name)));
        gaps.extend(names(&self.delusers).iter().filter(is_member).map(|name| GroupChange::Remove(name)));
        gaps
    }

    fn announcement(&self, group: &Group) -> String {
        let line = |(key, value): (&Value, &Value)| match value.to_string() {
            // Salt has a set here.
            list if self.members.is_some() && key.as_str() == Some("delusers") => {
                format!("{key}: {{{}}}\n", &list[1..list.len() - 1])
            }
            text => format!("{key}: {text}\n"),
        };
        let lines: String = summary(&self.gaps(group)).iter().map(line).collect();
        format!("The following group attributes are set to be changed:\n{lines}")
    }

    fn found(&self, cx: &Ctx) -> Result<Group> {
        find(cx.host(), &self.name, self.local)
            .ok_or_else(|| Error::execution(format!("Group {} cannot be found after the change", self.name)))
    }

    /// Tries every change. Whatever is still wrong afterwards is the error, and is recorded.
    fn mend(&self, cx: &Ctx, gaps: &[GroupChange], failure: &str, changes: &mut Map) -> Result<Group> {
        let accounts = cx.host().accounts(self.local);
        let causes = gaps.iter().filter_map(|gap| accounts.change_group(&self.name, *gap).err());
        let causes: String = causes.map(|cause| format!("\n{cause}")).collect();
        let group = self.found(cx)?;
        let left = summary(&self.gaps(&group));
        if left.is_empty() {
            return Ok(group);
        }
        *changes = map! { "Failed" => left };
        Err(Error::execution(format!("{failure}{causes}")))
    }

    fn create(&self, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name) = (cx.host(), &self.name);
        if let Some(other) = self.gid.0.filter(|_| !self.non_unique).and_then(|gid| host.group_by_id(gid)) {
            let (gid, other) = (other.gid, other.name);
            return Err(Error::execution(format!(
                "Group {name} is not present but gid {gid} is already taken by group {other}"
            )));
        }
        let added = host.accounts(self.local).add_group(name, self.gid.0, self.system, self.non_unique);
        added.map_err(|cause| Error::execution(format!("Failed to create new group {name}\n{cause}")))?;
        let members = [names(&self.members), names(&self.addusers)].concat();
        let gaps = Vec::from_iter((!members.is_empty()).then_some(GroupChange::Members(&members)));
        let failure = format!("Group {name} has been created but, some changes could not be applied");
        *changes = describe(self.mend(cx, &gaps, &failure, changes)?);
        Ok(format!("New group {name} created"))
    }
}

fn summary(gaps: &[GroupChange]) -> Map {
    let mut summary = Map::new();
    for gap in gaps {
        let (key, value) = match *gap {
            GroupChange::Gid { gid, .. } => ("gid", gid.into()),
            GroupChange::Members(names) => ("members", names.iter().collect()),
            GroupChange::Add(name) => ("addusers", Value::from(vec![name])),
            GroupChange::Remove(name) => ("delusers", Value::from(vec![name])),
        };
        match (summary.get_mut(key), value) {
            (Some(Value::List(names)), Value::List(more)) => names.extend(more),
            (_, value) => drop(summary.insert(key.into(), value)),
        }
    }
    summary
}

impl State for Present {
    /// The group as it is, if it exists.
    type Plan = Option<Group>;

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let name = &self.name;
        if self.members.is_some() && (self.addusers.is_some() || self.delusers.is_some()) {
            return Err(Error::execution(
                "Error: Conflicting options \"members\" with \"addusers\" and/or \"delusers\" can not be used together. ",
            ));
        }
        if names(&self.addusers).iter().any(|user| names(&self.delusers).contains(user)) {
            return Err(Error::execution("Error. Same user(s) can not be added and deleted simultaneously"));
        }
        let group = find(probe.host(), name, self.local);
        let comment = match &group {
            None => format!("Group {name} set to be added"),
            Some(group) if !self.gaps(group).is_empty() => self.announcement(group),
            Some(_) => return Ok(Check::Satisfied(format!("Group {name} is present and up to date"))),
        };
        probe.note_preview(|| {
            group.as_ref().and_then(|it| old_and_new(&describe(it.clone()), &summary(&self.gaps(it))))
        });
        Ok(Check::Change(group, Outcome::pending(comment, Map::new())))
    }

    fn apply(&self, group: Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let Some(group) = group else { return self.create(cx, changes) };
        let comment = self.announcement(&group);
        self.mend(cx, &self.gaps(&group), &format!("{comment}Some changes could not be applied"), changes)?;
        *changes = map! { "Final" => "All changes applied successfully" };
        Ok(comment)
    }
}

impl State for Absent {
    type Plan = ();

    fn check(&self, probe: &Probe) -> Result<Check<()>> {
        Ok(match find(probe.host(), &self.name, self.local) {
            Some(_) => {
                Check::Change((), Outcome::pending(format!("Group {} is set for removal", self.name), Map::new()))
            }
            None => Check::Satisfied("Group not present".into()),
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = &self.name;
        let failure =
            |cause: &dyn std::fmt::Display| Error::execution(format!("Failed to remove group {name}\n{cause}"));
        cx.host().accounts(self.local).remove_group(name).map_err(|cause| failure(&cause))?;
        changes.insert(name.into(), "".into());
        match find(cx.host(), name, self.local) {
            Some(_) => Err(failure(&"a directory service has it too")),
            None => Ok(format!("Removed group {name}")),
        }
    }
}
