//! `group.*`: groups of users.

use crate::base::{Map, Result, map};
use crate::engine::{Ctx, Ignored, Unsupported, functions};
use crate::host::Observer;
use crate::host::accounts::{Group, GroupChange};
use crate::modules::common::{Given, Names, succeeded};

functions! {
    struct Named {
        /// The group's name.
        name: String,
    }

    struct Member {
        group: Named,
        /// The user.
        username: String,
        _root: Unsupported = None,
    }

    /// Return a group's id and members, or an empty map if there is none.
    struct Info as "group.info", Reads => info { group: Named, _root: Unsupported = None }

    /// List all groups, with their ids and members.
    struct Getent as "group.getent", Reads => getent { _refresh: Ignored = false, _root: Unsupported = None }

    /// Add a group.
    struct Add as "group.add" => add {
        group: Named,
        /// Its id; the next free one unless given.
        gid: Given<u32> = None,
        /// Take an id from the range for system groups.
        system: bool = false,
        _root: Unsupported = None,
        /// Allow a `gid` that another group has.
        non_unique: bool = false,
        /// Write to /etc even if a directory service has this name.
        local: bool = false,
    }

    /// Remove a group.
    struct Delete as "group.delete" => delete {
        group: Named,
        _root: Unsupported = None,
        /// Edit the files in /etc directly.
        local: bool = false,
    }

    /// Change a group's id.
    struct Chgid as "group.chgid" => chgid {
        group: Named,
        /// The new id.
        gid: u32,
        _root: Unsupported = None,
        /// Allow an id that another group has.
        non_unique: bool = false,
    }

    /// Add a user to a group.
    struct Adduser as "group.adduser" => adduser { member: Member }

    /// Take a user out of a group.
    struct Deluser as "group.deluser" => deluser { member: Member }

    /// Set all of a group's members.
    struct Members as "group.members" => members {
        group: Named,
        /// The users.
        members_list: Names,
        _root: Unsupported = None,
    }
}

fn info(args: Info, cx: &Ctx) -> Result<Map> {
    Ok(cx.host().group(&args.group.name).map(describe).unwrap_or_default())
}

fn getent(_: Getent, cx: &Ctx) -> Result<Vec<Map>> {
    Ok(cx.host().all_groups().into_iter().map(describe).collect())
}

fn add(args: Add, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(
        cx,
        cx.host().accounts(args.local).add_group(&args.group.name, args.gid.0, args.system, args.non_unique),
    ))
}

fn delete(args: Delete, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().accounts(args.local).remove_group(&args.group.name)))
}

fn chgid(args: Chgid, cx: &Ctx) -> Result<bool> {
    Ok(args.group.change(cx, GroupChange::Gid { gid: args.gid, may_share: args.non_unique }))
}

fn adduser(args: Adduser, cx: &Ctx) -> Result<bool> {
    Ok(args.member.group.change(cx, GroupChange::Add(&args.member.username)))
}

fn deluser(args: Deluser, cx: &Ctx) -> Result<bool> {
    let Member { group, username, .. } = args.member;
    let is_member = cx.host().group(&group.name).is_some_and(|group| group.members.contains(&username));
    Ok(!is_member || group.change(cx, GroupChange::Remove(&username)))
}

fn members(args: Members, cx: &Ctx) -> Result<bool> {
    Ok(args.group.change(cx, GroupChange::Members(&args.members_list.0)))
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
