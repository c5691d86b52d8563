//! Accounts made by editing /etc. BusyBox can at most add and remove them, and is often built without even that.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::backend::{Backend, GroupChange, NewUser, UserChange};
use super::shadow::today;
use super::table::{Lock, Table};
use super::{Group, User};
use crate::base::{Error, Result};
use crate::host::{Follow, Host, Ownership, Tool};

/// The column of a group's members, in both of its files.
const MEMBERS: usize = 3;

pub struct PlainFiles;

fn refuse<T>(why: String) -> Result<T> {
    Err(Error::execution(why))
}

/// A value from /etc/login.defs.
fn setting(host: &Host, name: &str) -> Option<String> {
    let text = host.peek("/etc/login.defs")?;
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next() == Some(name)).then(|| words.next().map(String::from))?)
}

/// `kind` is `UID` or `GID`. As with `useradd`, an id that was freed is the last to be used again.
fn free_id(host: &Host, kind: &str, is_system: bool, taken: &[u32]) -> Result<u32> {
    let limit = |name: String, usual| setting(host, &name).and_then(|text| text.parse().ok()).unwrap_or(usual);
    let (prefix, least, most) = if is_system { ("SYS_", 101, 999) } else { ("", 1000, 60000) };
    let range = limit(format!("{prefix}{kind}_MIN"), least)..=limit(format!("{prefix}{kind}_MAX"), most);
    let in_use = taken.iter().copied().filter(|id| range.contains(id));
    let next = if is_system {
        in_use.min().map_or(Some(*range.end()), |id| id.checked_sub(1))
    } else {
        in_use.max().map_or(Some(*range.start()), |id| id.checked_add(1))
    };
    let id = next.filter(|id| range.contains(id)).or_else(|| range.clone().find(|id| !taken.contains(id)));
    id.map_or_else(|| refuse(format!("no {kind} is free")), Ok)
}

fn claim(kind: &str, id: u32, may_share: bool, taken: &[u32]) -> Result<u32> {
    if id == u32::MAX || (!may_share && taken.contains(&id)) { refuse(format!("{kind} {id} is taken")) } else { Ok(id) }
}

fn uids(host: &Host) -> Vec<u32> {
    host.all_users().iter().map(|user| user.uid).collect()
}

fn gids(host: &Host) -> Vec<u32> {
    host.all_groups().iter().map(|group| group.gid).collect()
}

fn user(host: &Host, name: &str) -> Result<User> {
    let user = host.local_users().into_iter().find(|user| user.name == name);
    user.map_or_else(|| refuse(format!("user '{name}' is not in /etc/passwd")), Ok)
}

fn group(host: &Host, name: &str) -> Result<Group> {
    let group = host.local_groups().into_iter().find(|group| group.name == name);
    group.map_or_else(|| refuse(format!("group '{name}' is not in /etc/group")), Ok)
}

fn refuse_name(kind: &str, name: &str, is_taken: bool) -> Result<()> {
    if name.contains(char::is_whitespace) || name.parse::<i64>().is_ok() {
        return refuse(format!("'{name}' cannot be the name of a {kind}"));
    }
    if is_taken { refuse(format!("{kind} '{name}' already exists")) } else { Ok(()) }
}

fn edit_groups(lock: &Lock, change: &mut dyn FnMut(&mut Table)) -> Result<()> {
    lock.edit("group", change)?;
    lock.edit("gshadow", change)
}

fn insert_group(lock: &Lock, name: &str, gid: u32) -> Result<()> {
    lock.edit("group", &mut |table| table.insert(&[name, "x", &gid.to_string(), ""]))?;
    lock.edit("gshadow", &mut |table| {
        if !table.is_empty() {
            table.insert(&[name, "!", "", ""]);
        }
    })
}

/// Copies /etc/skel. Each folder is root's until it is full, so that the user cannot redirect the copy.
fn copy_tree(host: &Host, from: &Path, to: &Path, owner: Ownership) -> Result<()> {
    host.make_folders(to, Follow::Folders, Ownership { mode: Some(0o700), ..Ownership::default() })?;
    let ids = Ownership { mode: None, ..owner };
    for (path, info) in if host.is_dir(from) { host.children(from)? } else { Vec::new() } {
        let copy = to.join(path.file_name().unwrap_or_default());
        match host.link_target(&path) {
            Some(target) => host.make_link(&copy, &target, ids)?,
            None if info.is_dir() => copy_tree(host, &path, &copy, ids.or(Ownership::of(&info)))?,
            None => host.copy_file(&path, &copy, Follow::Folders, ids)?,
        }
    }
    host.set_ownership(to, Follow::Folders, owner)
}

fn make_home(host: &Host, home: &Path, uid: u32, gid: u32) -> Result<()> {
    let octal = |name| u32::from_str_radix(&setting(host, name)?, 8).ok();
    let mode = octal("HOME_MODE").unwrap_or_else(|| 0o777 & !octal("UMASK").unwrap_or(0o022));
    let open = Ownership { mode: Some(0o755), ..Ownership::default() };
    host.make_folders(home.parent().unwrap_or(home), Follow::Folders, open)?;
    copy_tree(host, "/etc/skel".as_ref(), home, Ownership { uid: Some(uid), gid: Some(gid), mode: Some(mode) })?;
    // Only a host with SELinux has it.
    let _ = host.perform(Tool::new("restorecon").args(["-R"]).operands([home]));
    Ok(())
}

/// Whether the user has a home to move or remove. One that is not theirs alone is an error.
fn has_own_home(host: &Host, user: &User) -> Result<bool> {
    let Some(info) = host.info(&user.home, false)? else { return Ok(false) };
    let is_shared =
        host.local_users().iter().any(|other| other.name != user.name && other.home.starts_with(&user.home));
    if is_shared || info.uid() != user.uid {
        return refuse(format!("{} does not belong to {} alone", user.home.display(), user.name));
    }
    Ok(true)
}

fn is_busy(host: &Host, uid: u32) -> bool {
    let owner = |pid: &str| host.info(format!("/proc/{pid}").as_ref(), false).ok().flatten().map(|info| info.uid());
    host.list("/proc").iter().any(|pid| pid.parse::<u32>().is_ok() && owner(pid) == Some(uid))
}

impl Backend for PlainFiles {
    fn add_user(&self, host: &Host, new: &NewUser) -> Result<()> {
        let (lock, name) = (Lock::take(host)?, new.name);
        refuse_name("user", name, user(host, name).is_ok())?;
        let uid = match new.uid {
            Some(uid) => claim("UID", uid, new.may_share_uid, &uids(host))?,
            None => free_id(host, "UID", new.is_system, &uids(host))?,
        };
        let has_own_group = new.own_group.unwrap_or_else(|| setting(host, "USERGROUPS_ENAB").as_deref() != Some("no"));
        let gid = match new.gid {
            Some(gid) => gid,
            None if has_own_group => {
                refuse_name("group", name, group(host, name).is_ok())?;
                let taken = gids(host);
                let gid = claim("GID", uid, false, &taken).or_else(|_| free_id(host, "GID", new.is_system, &taken))?;
                insert_group(&lock, name, gid).map(|()| gid)?
            }
            None => host.group("users").map_or(100, |users| users.gid),
        };
        let home = new.home.map_or_else(|| format!("/home/{name}"), String::from);
        let [min, max, warn] = ["PASS_MIN_DAYS", "PASS_MAX_DAYS", "PASS_WARN_AGE"].map(|name| {
            setting(host, name).filter(|days| !new.is_system && days.parse::<u32>().is_ok()).unwrap_or_default()
        });
        lock.edit("shadow", &mut |table| table.insert(&[name, "!", &today(), &min, &max, &warn, "", "", ""]))?;
        let shell = new.shell.unwrap_or("/bin/sh");
        lock.edit("passwd", &mut |table| {
            table.insert(&[name, "x", &uid.to_string(), &gid.to_string(), new.gecos, &home, shell]);
        })?;
        if new.makes_home && host.info(home.as_ref(), false)?.is_none() {
            make_home(host, home.as_ref(), uid, gid)?;
        }
        Ok(())
    }

    fn change_user(&self, host: &Host, name: &str, change: UserChange) -> Result<()> {
        let lock = Lock::take(host)?;
        let (old, set) =
            (user(host, name)?, |column, text: &str| lock.edit("passwd", &mut |it| it.set(name, column, text)));
        match change {
            UserChange::Name(new) => {
                refuse_name("user", new, user(host, new).is_ok())?;
                set(0, new)?;
                lock.edit("shadow", &mut |table| table.set(name, 0, new))?;
                edit_groups(&lock, &mut |table| {
                    for row in table.rows() {
                        let was_member = row.list(MEMBERS, name, false);
                        row.list(MEMBERS, new, was_member);
                    }
                })
            }
            UserChange::Uid { uid, may_share } => set(2, &claim("UID", uid, may_share, &uids(host))?.to_string()),
            UserChange::Gid(gid) => set(3, &gid.to_string()),
            UserChange::Gecos(gecos) => lock.edit("passwd", &mut |table| table.set(name, 4, gecos)),
            UserChange::Home { path, moves } => {
                if moves
                    && has_own_home(host, &old)?
                    && (host.exists(path) || !host.rename(&old.home, path.as_ref())?)
                {
                    return refuse(format!(
                        "cannot move the home to {path}, which exists or is on another file system"
                    ));
                }
                set(5, path)
            }
            UserChange::Shell(shell) => set(6, shell),
            UserChange::Groups { names, append } => {
                names.iter().try_for_each(|name| group(host, name).map(drop))?;
                edit_groups(&lock, &mut |table| {
                    for row in table.rows() {
                        let is_named = names.contains(&row.get(0));
                        if is_named || !append {
                            row.list(MEMBERS, name, is_named);
                        }
                    }
                })
            }
        }
    }

    fn remove_user(&self, host: &Host, name: &str, purge: bool, force: bool) -> Result<()> {
        let lock = Lock::take(host)?;
        let old = user(host, name)?;
        if !force && is_busy(host, old.uid) {
            return Err(Error::execution(format!("user {name} has running processes")).hint("end them, or use force"));
        }
        let removes_home = purge && has_own_home(host, &old)?;
        lock.edit("passwd", &mut |table| table.remove(name))?;
        lock.edit("shadow", &mut |table| table.remove(name))?;
        edit_groups(&lock, &mut |table| table.rows().for_each(|row| _ = row.list(MEMBERS, name, false)))?;
        let is_unused =
            |own: Group| own.members.is_empty() && host.local_users().iter().all(|user| user.gid != own.gid);
        if group(host, name).is_ok_and(|own| own.gid == old.gid && is_unused(own)) {
            edit_groups(&lock, &mut |table| table.remove(name))?;
        }
        if removes_home {
            host.remove(&old.home)?;
        }
        Ok(())
    }

    fn add_group(&self, host: &Host, name: &str, gid: Option<u32>, is_system: bool, may_share: bool) -> Result<()> {
        let lock = Lock::take(host)?;
        refuse_name("group", name, group(host, name).is_ok())?;
        let taken = gids(host);
        let gid =
            gid.map_or_else(|| free_id(host, "GID", is_system, &taken), |gid| claim("GID", gid, may_share, &taken));
        insert_group(&lock, name, gid?)
    }

    fn change_group(&self, host: &Host, name: &str, change: GroupChange) -> Result<()> {
        let lock = Lock::take(host)?;
        let old = group(host, name)?;
        let known = |member: &str| host.user(member).map_or_else(|| user(host, member), Ok).map(drop);
        let list = |member, is_listed| {
            edit_groups(&lock, &mut |table| _ = table.row(name).map(|row| row.list(MEMBERS, member, is_listed)))
        };
        match change {
            GroupChange::Gid { gid, may_share } => {
                let (old, new) = (old.gid.to_string(), claim("GID", gid, may_share, &gids(host))?.to_string());
                lock.edit("group", &mut |table| table.set(name, 2, &new))?;
                lock.edit("passwd", &mut |table| {
                    table.rows().filter(|it| it.get(3) == old).for_each(|it| it.set(3, &new))
                })
            }
            GroupChange::Members(members) => {
                members.iter().try_for_each(|member| known(member))?;
                edit_groups(&lock, &mut |table| table.set(name, MEMBERS, members.join(",")))
            }
            GroupChange::Add(member) => known(member).and_then(|()| list(member, true)),
            GroupChange::Remove(member) => list(member, false),
        }
    }

    fn remove_group(&self, host: &Host, name: &str) -> Result<()> {
        let lock = Lock::take(host)?;
        let gid = group(host, name)?.gid;
        match host.local_users().iter().find(|user| user.gid == gid) {
            Some(user) => refuse(format!("{name} is the primary group of {}", user.name)),
            None => edit_groups(&lock, &mut |table| table.remove(name)),
        }
    }
}
