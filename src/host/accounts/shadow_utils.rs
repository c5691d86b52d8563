//! `useradd` and its siblings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::backend::{Backend, GroupChange, NewUser, UserChange};
use crate::base::Result;
use crate::host::{Host, Tool};

pub struct ShadowUtils;

fn run(host: &Host, tool: Tool, name: &str) -> Result<()> {
    host.perform(tool.args(["--"]).operands([name]))?.checked().map(drop)
}

fn id(id: Option<u32>) -> Option<String> {
    id.map(|id| id.to_string())
}

impl Backend for ShadowUtils {
    fn add_user(&self, host: &Host, user: &NewUser) -> Result<()> {
        let tool = Tool::new("useradd")
            .option("-s", user.shell)
            .option("-u", id(user.uid))
            .option("-g", id(user.gid))
            .option("-d", user.home)
            .option("-c", Some(user.gecos))
            .flag("-U", user.own_group == Some(true) && user.gid.is_none())
            .flag("-N", user.own_group == Some(false))
            .args([if user.makes_home { "-m" } else { "-M" }])
            .flag("-l", user.skips_login_records)
            .flag("-o", user.may_share_uid && user.uid.is_some())
            .flag("-r", user.is_system);
        run(host, tool, user.name)
    }

    fn change_user(&self, host: &Host, name: &str, change: UserChange) -> Result<()> {
        let usermod = |option, value: &str| Tool::new("usermod").args([option, value]);
        let tool = match change {
            UserChange::Name(new) => usermod("-l", new),
            UserChange::Uid { uid, may_share } => usermod("-u", &uid.to_string()).flag("-o", may_share),
            UserChange::Gid(gid) => usermod("-g", &gid.to_string()),
            UserChange::Gecos(gecos) => Tool::new("usermod").option("-c", Some(OsStr::from_bytes(gecos))),
            UserChange::Home { path, moves } => usermod("-d", path).flag("-m", moves),
            UserChange::Shell(shell) => usermod("-s", shell),
            UserChange::Groups { names, append } => usermod("-G", &names.join(",")).flag("-a", append),
        };
        run(host, tool, name)
    }

    fn remove_user(&self, host: &Host, name: &str, purge: bool, force: bool) -> Result<()> {
        const FILES_REMAIN: i32 = 12;
        let reply =
            host.perform(Tool::new("userdel").flag("-r", purge).flag("-f", force).args(["--"]).operands([name]))?;
        // Some versions count a mailbox that was never there.
        if reply.status == FILES_REMAIN && reply.stderr.lines().all(|line| line.ends_with("not found")) {
            return Ok(());
        }
        reply.checked().map(drop)
    }

    fn add_group(&self, host: &Host, name: &str, gid: Option<u32>, is_system: bool, may_share: bool) -> Result<()> {
        let tool = Tool::new("groupadd").option("-g", id(gid)).flag("-o", may_share && gid.is_some());
        run(host, tool.flag("-r", is_system), name)
    }

    fn change_group(&self, host: &Host, name: &str, change: GroupChange) -> Result<()> {
        let tool = match change {
            GroupChange::Gid { gid, may_share } => {
                Tool::new("groupmod").option("-g", id(Some(gid))).flag("-o", may_share)
            }
            GroupChange::Members(names) => Tool::new("gpasswd").args(["-M", &names.join(",")]),
            GroupChange::Add(user) => Tool::new("gpasswd").args(["-a", user]),
            GroupChange::Remove(user) => Tool::new("gpasswd").args(["-d", user]),
        };
        run(host, tool, name)
    }

    fn remove_group(&self, host: &Host, name: &str) -> Result<()> {
        run(host, Tool::new("groupdel"), name)
    }
}
