//! `user.*`: user accounts.

use crate::base::{Error, Map, Result, map};
use crate::engine::{Ctx, Ignored, Unsupported, functions};
use crate::host::accounts::{DETAILS, NewUser, User, UserChange};
use crate::host::{Host, Observer};
use crate::modules::common::{Given, Named, Names, succeeded};

functions! {
    pub struct Details {
        /// The user's full name.
        fullname: Option<String> = None,
        /// Their room.
        roomnumber: Option<String> = None,
        /// Their telephone at work.
        workphone: Option<String> = None,
        /// Their telephone at home.
        homephone: Option<String> = None,
        /// Anything else. It alone may hold commas.
        other: Option<String> = None,
    }

    /// Return a user's account, or an empty map if there is none.
    ///
    /// Example:
    ///
    ///     natron ssh '*' user.info deploy
    struct Info as "user.info", Reads => info { user: Named, _root: Unsupported = None }

    /// List all accounts.
    struct Getent as "user.getent", Reads => getent { _refresh: Ignored = false, _root: Unsupported = None }

    /// List the groups that a user is in.
    struct ListGroups as "user.list_groups", Reads => list_groups { user: Named }

    /// Return the name of a user's own group.
    struct PrimaryGroup as "user.primary_group", Reads => primary_group { user: Named }

    /// List the names of all users.
    struct ListUsers as "user.list_users", Reads => list_users { _root: Unsupported = None }

    /// Add a user.
    struct Add as "user.add" => user_add {
        user: Named,
        /// The user's id; the next free one unless given.
        uid: Given<u32> = None,
        /// The name or id of their primary group.
        gid: Given<String> = None,
        /// Their other groups.
        groups: Names = None,
        /// Their home.
        home: Given<String> = None,
        /// Their login shell.
        shell: Given<String> = None,
        /// Refuse a `uid` that another user has.
        unique: bool = true,
        /// Take an id from the range for system accounts.
        system: bool = false,
        details: Details,
        /// Make the home, from /etc/skel.
        createhome: bool = true,
        _loginclass: Ignored = None,
        /// Leave the user out of lastlog and faillog.
        nologinit: bool = false,
        _root: Unsupported = None,
        /// Whether to make a primary group with the user's name; as /etc/login.defs says unless given.
        usergroup: Option<bool> = None,
        /// Write to /etc even if a directory service has this name.
        local: bool = false,
    }

    /// Remove a user.
    struct Delete as "user.delete" => delete {
        user: Named,
        /// Remove their home too.
        remove: bool = false,
        /// Do so even if they are logged in.
        force: bool = false,
        _root: Unsupported = None,
        /// Edit the files in /etc directly.
        local: bool = false,
    }

    /// Rename a user.
    struct Rename as "user.rename" => rename {
        user: Named,
        /// The new name.
        new_name: String,
        _root: Unsupported = None,
    }

    /// Change a user's id.
    struct Chuid as "user.chuid" => chuid {
        user: Named,
        /// The new id.
        uid: u32,
        _root: Unsupported = None,
    }

    /// Change a user's primary group.
    struct Chgid as "user.chgid" => chgid {
        user: Named,
        /// The group's name or id.
        gid: String,
        _root: Unsupported = None,
    }

    /// Change a user's login shell.
    struct Chshell as "user.chshell" => chshell {
        user: Named,
        /// The shell's path.
        shell: String,
        _root: Unsupported = None,
    }

    /// Change a user's home.
    struct Chhome as "user.chhome" => chhome {
        user: Named,
        /// The new path.
        home: String,
        /// Move the old home there.
        persist: bool = false,
        _root: Unsupported = None,
    }

    /// Set the groups that a user is in.
    struct Chgroups as "user.chgroups" => chgroups {
        user: Named,
        /// The groups.
        groups: Names,
        /// Leave the user in their other groups.
        append: bool = false,
        _root: Unsupported = None,
    }
}

functions! {
    /// Change a user's full name.
    struct Chfullname as "user.chfullname" => chfullname {
        user: Named,
        /// The new text.
        fullname: Option<String>,
        _root: Unsupported = None,
    }

    /// Change a user's room.
    struct Chroomnumber as "user.chroomnumber" => chroomnumber {
        user: Named,
        /// The new text.
        roomnumber: Option<String>,
        _root: Unsupported = None,
    }

    /// Change a user's telephone at work.
    struct Chworkphone as "user.chworkphone" => chworkphone {
        user: Named,
        /// The new text.
        workphone: Option<String>,
        _root: Unsupported = None,
    }

    /// Change a user's telephone at home.
    struct Chhomephone as "user.chhomephone" => chhomephone {
        user: Named,
        /// The new text.
        homephone: Option<String>,
        _root: Unsupported = None,
    }

    /// Change the last of a user's details.
    struct Chother as "user.chother" => chother {
        user: Named,
        /// The new text.
        other: Option<String>,
        _root: Unsupported = None,
    }
}

fn chfullname(args: Chfullname, cx: &Ctx) -> Result<bool> {
    set_detail(cx, &args.user.name, "fullname", args.fullname)
}

fn chroomnumber(args: Chroomnumber, cx: &Ctx) -> Result<bool> {
    set_detail(cx, &args.user.name, "roomnumber", args.roomnumber)
}

fn chworkphone(args: Chworkphone, cx: &Ctx) -> Result<bool> {
    set_detail(cx, &args.user.name, "workphone", args.workphone)
}

fn chhomephone(args: Chhomephone, cx: &Ctx) -> Result<bool> {
    set_detail(cx, &args.user.name, "homephone", args.homephone)
}

fn chother(args: Chother, cx: &Ctx) -> Result<bool> {
    set_detail(cx, &args.user.name, "other", args.other)
}

fn set_detail(cx: &Ctx, user: &str, detail: &str, text: Option<String>) -> Result<bool> {
    let text = text.unwrap_or_default();
    let given = DETAILS.map(|name| (name == detail).then_some(text.as_str()));
    let gecos = gecos(given, existing(cx.host(), user)?.details());
    Ok(succeeded(
        cx,
        gecos.and_then(|it| cx.host().accounts(false).change_user(user, UserChange::Gecos(it.as_bytes()))),
    ))
}

fn info(args: Info, cx: &Ctx) -> Result<Map> {
    Ok(cx.host().user(&args.user.name).map(|user| describe(cx.host(), &user)).unwrap_or_default())
}

fn getent(_: Getent, cx: &Ctx) -> Result<Vec<Map>> {
    Ok(cx.host().all_users().iter().map(|user| describe(cx.host(), user)).collect())
}

fn list_groups(args: ListGroups, cx: &Ctx) -> Result<Vec<String>> {
    Ok(cx.host().user(&args.user.name).map(|user| group_names(cx.host(), &user)).unwrap_or_default())
}

fn delete(args: Delete, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, cx.host().accounts(args.local).remove_user(&args.user.name, args.remove, args.force)))
}

fn chuid(args: Chuid, cx: &Ctx) -> Result<bool> {
    args.user.change(cx, UserChange::Uid { uid: args.uid, may_share: false })
}

fn chgid(args: Chgid, cx: &Ctx) -> Result<bool> {
    args.user.change(cx, UserChange::Gid(group_id(cx.host(), &args.gid)?))
}

fn chshell(args: Chshell, cx: &Ctx) -> Result<bool> {
    args.user.change(cx, UserChange::Shell(&args.shell))
}

fn chhome(args: Chhome, cx: &Ctx) -> Result<bool> {
    args.user.change(cx, UserChange::Home { path: &args.home, moves: args.persist })
}

fn chgroups(args: Chgroups, cx: &Ctx) -> Result<bool> {
    Ok(succeeded(cx, set_groups(cx.host(), &args.user.name, &args.groups.0, args.append, false)))
}

pub fn find(host: &Observer, name: &str, local: bool) -> Option<User> {
    if local { host.local_users().into_iter().find(|user| user.name == name) } else { host.user(name) }
}

pub fn existing(host: &Observer, name: &str) -> Result<User> {
    host.user(name).ok_or_else(|| Error::execution(format!("User '{name}' does not exist")))
}

/// The id of a group that exists, given by name or id.
pub fn group_id(host: &Observer, group: &str) -> Result<u32> {
    let found = group.parse().map_or_else(|_| host.group(group), |gid| host.group_by_id(gid));
    found.map(|group| group.gid).ok_or_else(|| Error::execution(format!("group '{group}' does not exist")))
}

pub fn group_names(host: &Observer, user: &User) -> Vec<String> {
    host.named_groups_of(user).into_iter().map(|group| group.name).collect()
}

pub fn describe(host: &Observer, user: &User) -> Map {
    let mut info = map! {
        "gid" => user.gid,
        "groups" => group_names(host, user),
        "home" => user.home.display().to_string(),
        "name" => &user.name,
        "passwd" => &user.password,
        "shell" => &user.shell,
        "uid" => user.uid,
    };
    info.extend(DETAILS.into_iter().zip(user.details()).map(|(name, text)| (name.into(), text.into())));
    info
}

/// The details as one field, with those of `old` where none is given.
pub fn gecos(given: [Option<&str>; 5], old: [&str; 5]) -> Result<String> {
    if let Some(text) = given[..4].iter().flatten().find(|text| text.contains(',')) {
        return Err(Error::execution(format!("Unsupported char ',' in {text}")));
    }
    let mut parts: Vec<_> = given.into_iter().zip(old).map(|(given, old)| given.unwrap_or(old)).collect();
    while parts.pop_if(|last| last.is_empty()).is_some() {}
    Ok(parts.join(","))
}

pub fn set_groups(host: &Host, name: &str, groups: &[String], append: bool, local: bool) -> Result<()> {
    let now = group_names(host, &existing(host, name)?);
    if now.iter().all(|group| groups.contains(group)) && groups.iter().all(|group| now.contains(group)) {
        return Ok(());
    }
    host.accounts(local).change_user(name, UserChange::Groups { names: groups, append })
}

/// Adds a user with their groups. `new.gid` is filled in from `group`.
pub fn add(host: &Host, new: NewUser, group: Option<&str>, groups: &[String], local: bool) -> Result<()> {
    groups.iter().try_for_each(|group| group_id(host, group).map(drop))?;
    // `useradd` would refuse to make a group with the user's name a second time.
    let namesake = (new.own_group.is_none() && groups.iter().any(|group| group == new.name)).then_some(new.name);
    let gid = group.or(namesake).map(|group| group_id(host, group)).transpose()?;
    host.accounts(local).add_user(&NewUser { gid, ..new })?;
    if groups.is_empty() { Ok(()) } else { set_groups(host, new.name, groups, false, local) }
}

impl Details {
    pub fn given(&self) -> [Option<&str>; 5] {
        [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other].map(Option::as_deref)
    }
}

impl Named {
    fn change(&self, cx: &Ctx, change: UserChange) -> Result<bool> {
        existing(cx.host(), &self.name)?;
        Ok(succeeded(cx, cx.host().accounts(false).change_user(&self.name, change)))
    }
}

fn primary_group(args: PrimaryGroup, cx: &Ctx) -> Result<String> {
    let user = existing(cx.host(), &args.user.name)?;
    Ok(cx.host().group_by_id(user.gid).map_or_else(|| user.gid.to_string(), |group| group.name))
}

fn list_users(_: ListUsers, cx: &Ctx) -> Result<Vec<String>> {
    let mut names: Vec<_> = cx.host().all_users().into_iter().map(|user| user.name).collect();
    names.sort();
    Ok(names)
}

fn user_add(args: Add, cx: &Ctx) -> Result<bool> {
    let new = NewUser {
        name: &args.user.name,
        uid: args.uid.0,
        gid: None,
        own_group: args.usergroup,
        gecos: &gecos(args.details.given(), [""; 5])?,
        home: args.home.0.as_deref(),
        shell: args.shell.0.as_deref(),
        makes_home: args.createhome,
        is_system: args.system,
        may_share_uid: !args.unique,
        skips_login_records: args.nologinit,
    };
    Ok(succeeded(cx, add(cx.host(), new, args.gid.0.as_deref(), &args.groups.0, args.local)))
}

fn rename(args: Rename, cx: &Ctx) -> Result<bool> {
    if cx.host().user(&args.new_name).is_some() {
        return Err(Error::execution(format!("User '{}' already exists", args.new_name)));
    }
    args.user.change(cx, UserChange::Name(&args.new_name))
}
