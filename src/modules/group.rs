//! `group.*`: groups of users.

use super::user::{Given, Names};
use super::{one_liners, succeeded};
use crate::engine::{Cosmetic, Ctx, Entry, Function, Lacking, args};
use crate::host::Observer;
use crate::host::accounts::{Group, GroupChange};
use crate::value::{Map, Result, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Info>(),
    Entry::of::<Getent>(),
    Entry::of::<Add>(),
    Entry::of::<Delete>(),
    Entry::of::<Chgid>(),
    Entry::of::<Adduser>(),
    Entry::of::<Deluser>(),
    Entry::of::<Members>(),
];

args! {
    struct Named {
        /// The group's name.
        name: String,
    }

    struct Member {
        group: Named,
        /// The user.
        username: String,
        _root: Lacking = None,
    }

    /// Return a group's id and members, or an empty map if there is none.
    struct Info as "group.info", Reads { group: Named, _root: Lacking = None }

    /// List all groups, with their ids and members.
    struct Getent as "group.getent", Reads { _refresh: Cosmetic = false, _root: Lacking = None }

    /// Add a group.
    struct Add as "group.add" {
        group: Named,
        /// Its id; the next free one unless given.
        gid: Given<u32> = None,
        /// Take an id from the range for system groups.
        system: bool = false,
        _root: Lacking = None,
        /// Allow a `gid` that another group has.
        non_unique: bool = false,
        /// Write to /etc even if a directory service has this name.
        local: bool = false,
    }

    /// Remove a group.
    struct Delete as "group.delete" {
        group: Named,
        _root: Lacking = None,
        /// Edit the files in /etc directly.
        local: bool = false,
    }

    /// Change a group's id.
    struct Chgid as "group.chgid" {
        group: Named,
        /// The new id.
        gid: u32,
        _root: Lacking = None,
        /// Allow an id that another group has.
        non_unique: bool = false,
    }

    /// Add a user to a group.
    struct Adduser as "group.adduser" { member: Member }

    /// Take a user out of a group.
    struct Deluser as "group.deluser" { member: Member }

    /// Set all of a group's members.
    struct Members as "group.members" {
        group: Named,
        /// The users.
        members_list: Names,
        _root: Lacking = None,
    }
}

one_liners! {
    Info: Map = |it, cx| Ok(cx.host().group(&it.group.name).map(describe).unwrap_or_default());
    Getent: Vec<Map> = |_, cx| Ok(cx.host().all_groups().into_iter().map(describe).collect());
    Add: bool = |it, cx| {
        Ok(succeeded(cx, cx.host().accounts(it.local).add_group(&it.group.name, it.gid.0, it.system, it.non_unique)))
    };
    Delete: bool = |it, cx| Ok(succeeded(cx, cx.host().accounts(it.local).remove_group(&it.group.name)));
    Chgid: bool = |it, cx| Ok(it.group.change(cx, GroupChange::Gid { gid: it.gid, may_share: it.non_unique }));
    Adduser: bool = |it, cx| Ok(it.member.group.change(cx, GroupChange::Add(&it.member.username)));
    Deluser: bool = |it, cx| {
        let Member { group, username, .. } = it.member;
        let is_member = cx.host().group(&group.name).is_some_and(|group| group.members.contains(&username));
        Ok(!is_member || group.change(cx, GroupChange::Remove(&username)))
    };
    Members: bool = |it, cx| Ok(it.group.change(cx, GroupChange::Members(&it.members_list.0)));
}

impl Named {
    fn change(&self, cx: &Ctx, change: GroupChange) -> bool {
        succeeded(cx, cx.host().accounts(false).change_group(&self.name, change))
    }
}

pub fn find(host: &Observer, name: &str, local: bool) -> Option<Group> {
    if local { host.local_groups().into_iter().find(|group| group.name == name) } else { host.group(name) }
}

pub fn describe(group: Group) -> Map {
    map! { "name" => group.name, "passwd" => group.password, "gid" => group.gid, "members" => group.members }
}
