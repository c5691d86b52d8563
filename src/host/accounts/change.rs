//! Changes to users and groups, whichever tools the host has for them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::User;
use super::backend::{Backend, GroupChange, NewUser, UserChange, check_field};
use super::plain_files::PlainFiles;
use super::shadow_utils::ShadowUtils;
use crate::base::{Error, Result, Value};
use crate::host::{Aspect, Follow, Host};

#[derive(Clone, Copy)]
pub struct Accounts<'a> {
    host: &'a Host,
    backend: &'static dyn Backend,
}

impl Host {
    /// With `local`, an account of the same name in a directory service is no obstacle, as it is to `useradd`.
    pub fn accounts(&self, local: bool) -> Accounts<'_> {
        let has_tools = ["useradd", "usermod", "gpasswd"].iter().all(|tool| self.which(tool).is_some());
        Accounts { host: self, backend: if has_tools && !local { &ShadowUtils } else { &PlainFiles } }
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_special = |c: char| c.is_control() || ":,/".contains(c);
    if matches!(name, "" | "." | "..") || name.starts_with(['-', '+', '#']) || name.contains(is_special) {
        return Err(Error::execution(format!("{} cannot be the name of a user or group", Value::from(name).repr())));
    }
    Ok(())
}

fn check_home(path: &str) -> Result<()> {
    if !path.starts_with('/') {
        return Err(Error::execution(format!("the home '{path}' is not an absolute path")));
    }
    check_field("home", path)
}

/// The tools leave any other home as it is.
fn is_own_home(host: &Host, user: &User) -> bool {
    host.info(&user.home, true).is_ok_and(|info| info.is_some_and(|info| info.uid() == user.uid))
}

impl Accounts<'_> {
    pub fn add_user(self, user: &NewUser) -> Result<()> {
        check_name(user.name)?;
        check_field("name and details", user.gecos)?;
        user.home.map_or(Ok(()), check_home)?;
        check_field("shell", user.shell.unwrap_or_default())?;
        if user.makes_home {
            let defaults = self.host.peek("/etc/default/useradd").unwrap_or_default();
            let default = |name, usual| defaults.lines().find_map(|line| line.strip_prefix(name)).unwrap_or(usual);
            let home = user.home.map_or_else(|| Path::new(default("HOME=", "/home")).join(user.name), Into::into);
            if !self.host.exists(&home) {
                self.host.note_copy(&self.host.resolved(default("SKEL=", "/etc/skel").as_ref()), &home)?;
            }
        }
        self.note_mailbox(user.name)?;
        self.host.noting_accounts(|| self.backend.add_user(self.host, user))
    }

    fn note_mailbox(self, name: &str) -> Result<()> {
        self.host.note_file(&Path::new("/var/mail").join(name), Follow::Folders, Aspect::Whole)
    }

    pub fn change_user(self, name: &str, change: UserChange) -> Result<()> {
        check_name(name)?;
        // Anyone can join a local group.
        if !matches!(change, UserChange::Groups { .. }) {
            self.host.require_local_user(name)?;
        }
        match change {
            UserChange::Name(name) => check_name(name)?,
            UserChange::Gecos(gecos) => {
                check_field("name and details", &String::from_utf8_lossy(gecos))?;
                let gecos = self.with_own_bytes(name, gecos)?;
                return self
                    .host
                    .noting_accounts(|| self.backend.change_user(self.host, name, UserChange::Gecos(&gecos)));
            }
            UserChange::Home { path, .. } => check_home(path)?,
            UserChange::Shell(shell) => check_field("shell", shell)?,
            UserChange::Groups { names, .. } => names.iter().try_for_each(|name| check_name(name))?,
            UserChange::Uid { .. } | UserChange::Gid(_) => {}
        }
        match (&change, self.host.user(name)) {
            (UserChange::Home { moves: true, .. }, _) => self.host.note_lasting("the move of the home")?,
            (UserChange::Uid { .. } | UserChange::Gid(_), Some(user)) if is_own_home(self.host, &user) => {
                self.host.note_tree(&user.home, Follow::Trusted, Aspect::Attributes)?;
            }
            _ => {}
        }
        self.host.noting_accounts(|| self.backend.change_user(self.host, name, change))
    }

    /// A detail that is not UTF-8 was read with U+FFFD in it. If it is to stay, it gets its own bytes back.
    fn with_own_bytes(self, name: &str, gecos: &[u8]) -> Result<Vec<u8>> {
        let passwd = self.host.read("/etc/passwd".as_ref())?.unwrap_or_default();
        let mut rows = passwd.split(|byte| *byte == b'\n').map(|row| row.split(|byte| *byte == b':'));
        let old = rows.find_map(|mut row| (row.next() == Some(name.as_bytes())).then(|| row.nth(3))?);
        let mut old = old.unwrap_or_default().split(|byte| *byte == b',');
        let parts = gecos
            .split(|byte| *byte == b',')
            .map(|new| old.next().filter(|old| String::from_utf8_lossy(old).as_bytes() == new).unwrap_or(new));
        Ok(parts.collect::<Vec<_>>().join(&b','))
    }

    pub fn remove_user(self, name: &str, purge: bool, force: bool) -> Result<()> {
        check_name(name)?;
        self.host.require_local_user(name)?;
        if let Some(user) = self.host.user(name).filter(|_| purge) {
            if force || is_own_home(self.host, &user) {
                self.host.note_tree(&user.home, Follow::Folders, Aspect::Whole)?;
            }
            self.note_mailbox(name)?;
        }
        self.host.noting_accounts(|| self.backend.remove_user(self.host, name, purge, force))
    }

    pub fn add_group(self, name: &str, gid: Option<u32>, is_system: bool, may_share_gid: bool) -> Result<()> {
        check_name(name)?;
        self.host.noting_accounts(|| self.backend.add_group(self.host, name, gid, is_system, may_share_gid))
    }

    pub fn change_group(self, name: &str, change: GroupChange) -> Result<()> {
        check_name(name)?;
        self.host.require_local_group(name)?;
        match change {
            GroupChange::Members(names) => names.iter().try_for_each(|name| check_name(name))?,
            GroupChange::Add(name) | GroupChange::Remove(name) => check_name(name)?,
            GroupChange::Gid { .. } => {}
        }
        self.host.noting_accounts(|| self.backend.change_group(self.host, name, change))
    }

    pub fn remove_group(self, name: &str) -> Result<()> {
        check_name(name)?;
        self.host.require_local_group(name)?;
        self.host.noting_accounts(|| self.backend.remove_group(self.host, name))
    }
}
