//! Users and groups. A static program cannot load NSS modules, so they come from /etc and then from `getent`.

mod backend;
mod change;
pub mod crypt;
#[cfg(any(test, not(target_os = "linux")))]
mod directory;
mod plain_files;
pub mod rows;
mod shadow;
mod shadow_utils;
mod table;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

pub use self::backend::{GroupChange, NewUser, UserChange};
pub use self::shadow::{Age, Shadow};
use super::process::{Command, Environment};
use super::{Host, Observer};
use crate::base::text::random_hex;
use crate::base::{Error, Result};

/// How long a directory service or a login script may take.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
    /// Usually `x`.
    pub password: String,
    /// The full name and other details, between commas.
    pub gecos: String,
    pub shell: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
    /// Usually `x`.
    pub password: String,
}

/// The parts of [`User::gecos`], by Salt's names.
pub const DETAILS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

impl User {
    pub fn details(&self) -> [&str; 5] {
        let mut parts = self.gecos.splitn(DETAILS.len(), ',');
        DETAILS.map(|_| parts.next().unwrap_or_default())
    }
}

fn parse_user(line: &str) -> Option<User> {
    let [name, password, uid, gid, gecos, home, ref rest @ ..] = line.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let [name, password, gecos, shell] = [name, password, gecos, rest.first().unwrap_or(&"")].map(String::from);
    Some(User { name, password, gecos, shell, uid: uid.parse().ok()?, gid: gid.parse().ok()?, home: home.into() })
}

fn parse_group(line: &str) -> Option<Group> {
    let [name, password, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
    let members = members.split(',').map(str::trim).filter(|member| !member.is_empty()).map(Into::into).collect();
    Some(Group { name: name.into(), gid: gid.parse().ok()?, members, password: password.into() })
}

fn entries<T>(text: Option<String>, parse: fn(&str) -> Option<T>) -> Vec<T> {
    text.unwrap_or_default().lines().filter(|line| !line.starts_with(['#', '+', '-'])).filter_map(parse).collect()
}

fn in_directory(kind: &str, name: &str) -> Error {
    Error::execution(format!("the {kind} '{name}' comes from a directory service, such as LDAP"))
        .hint("change it there")
}

impl Observer {
    /// The effective user and group ids.
    pub fn own_ids(&self) -> (u32, u32) {
        (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
    }

    pub fn user(&self, name: &str) -> Option<User> {
        #[cfg(not(target_os = "linux"))]
        if let Some(user) = directory::user(name) {
            return Some(user);
        }
        self.look_up("passwd", name, parse_user, &|user| user.name == name)
    }

    pub fn user_by_id(&self, uid: u32) -> Option<User> {
        #[cfg(not(target_os = "linux"))]
        if let Some(user) = directory::user_by_id(uid) {
            return Some(user);
        }
        self.look_up("passwd", &uid.to_string(), parse_user, &|user| user.uid == uid)
    }

    pub fn all_users(&self) -> Vec<User> {
        entries(Observer.ask(&["getent", "passwd"], TIMEOUT).or_else(|| self.peek("/etc/passwd")), parse_user)
    }

    /// Those in /etc, without any from a directory service.
    pub fn local_users(&self) -> Vec<User> {
        entries(self.peek("/etc/passwd"), parse_user)
    }

    pub fn local_groups(&self) -> Vec<Group> {
        entries(self.peek("/etc/group"), parse_group)
    }

    /// An error that says so, if only a directory service has this user.
    pub fn require_local_user(&self, name: &str) -> Result<()> {
        let is_remote = self.local_users().iter().all(|user| user.name != name) && self.user(name).is_some();
        if is_remote { Err(in_directory("user", name)) } else { Ok(()) }
    }

    pub fn require_local_group(&self, name: &str) -> Result<()> {
        let is_remote = self.local_groups().iter().all(|group| group.name != name) && self.group(name).is_some();
        if is_remote { Err(in_directory("group", name)) } else { Ok(()) }
    }

    pub fn all_groups(&self) -> Vec<Group> {
        entries(Observer.ask(&["getent", "group"], TIMEOUT).or_else(|| self.peek("/etc/group")), parse_group)
    }

    pub fn group(&self, name: &str) -> Option<Group> {
        self.look_up("group", name, parse_group, &|group| group.name == name)
    }

    pub fn group_by_id(&self, gid: u32) -> Option<Group> {
        self.look_up("group", &gid.to_string(), parse_group, &|group| group.gid == gid)
    }

    fn look_up<T>(
        &self,
        database: &str,
        key: &str,
        parse: fn(&str) -> Option<T>,
        is_it: &dyn Fn(&T) -> bool,
    ) -> Option<T> {
        entries(self.peek(format!("/etc/{database}")), parse).into_iter().find(is_it).or_else(|| {
            let found = entries(Observer.ask(&["getent", database, "--", key], TIMEOUT), parse).into_iter().next();
            // A directory may answer with another spelling of a name, but `getent` also takes a number for an id.
            found.filter(|entry| is_it(entry) || key.trim().parse::<i64>().is_err())
        })
    }

    /// The ids of all the groups that a login would give the user.
    pub fn groups_of(&self, user: &User) -> Vec<u32> {
        let local = self.local_groups();
        let mut ids: Vec<_> = local.iter().filter(|group| group.members.contains(&user.name)).map(|g| g.gid).collect();
        // `id` adds the primary group of another user with the same uid, but only glibc has the better way.
        let listed = Observer.ask(&["getent", "initgroups", "--", &user.name], TIMEOUT);
        let listed = listed.and_then(|line| line.strip_prefix(&user.name).map(String::from));
        let everywhere = listed.or_else(|| Observer.ask(&["id", "-G", "--", &user.name], TIMEOUT));
        let everywhere = everywhere.unwrap_or_default();
        ids.extend(everywhere.split_whitespace().filter_map(|id| id.parse::<u32>().ok()));
        ids.push(user.gid);
        ids.sort();
        ids.dedup();
        ids
    }

    /// The same groups, sorted by name. An id may have several names.
    pub fn named_groups_of(&self, user: &User) -> Vec<Group> {
        let (ids, mut groups) = (self.groups_of(user), self.local_groups());
        groups.retain(|group| ids.contains(&group.gid));
        let remote: Vec<_> = ids.into_iter().filter(|id| groups.iter().all(|group| group.gid != *id)).collect();
        groups.extend(remote.into_iter().filter_map(|id| self.group_by_id(id)));
        groups.sort_by(|a, b| a.name.cmp(&b.name));
        groups
    }

    /// The environment that the user's login scripts leave in `shell`. Only root can ask.
    pub fn login_environment(&self, user: &User, shell: &str) -> Result<Environment> {
        // Login scripts may print anything, so the answer stands between markers.
        let marker = random_hex(16)?;
        let script = format!("echo {marker}; env -0; echo {marker}");
        let printed = match self.which("su") {
            Some(su) => {
                let argv = [&*su.to_string_lossy(), "-s", shell, "-", &user.name, "-c", &script].map(str::to_owned);
                Host::FOR_QUERIES.run(&Command { timeout: Some(TIMEOUT), ..Command::new(argv) })?.stdout
            }
            None => Vec::new(),
        };
        let marks: Vec<_> = memchr::memmem::find_iter(&printed, &format!("{marker}\n")).collect();
        let [start, end] = marks[..] else {
            log::warn!("Environment could not be retrieved for user '{}'", user.name);
            return Ok(Environment::new());
        };
        let variables = printed[start + marker.len() + 1..end].split(|byte| *byte == 0).filter_map(|variable| {
            let (name, value) = variable.split_at(memchr::memchr(b'=', variable)?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        });
        Ok(variables.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_entries_and_skips_what_is_none() {
        let passwd =
            "# old:x:1:1::/:/bin/sh\n+::0:0:::\nbroken\nops:x:1001:50:Ops, Team:/home/ops:/bin/sh\nbad:x:n:1::/:\n";
        let ops = User {
            name: "ops".into(),
            uid: 1001,
            gid: 50,
            home: "/home/ops".into(),
            password: "x".into(),
            gecos: "Ops, Team".into(),
            shell: "/bin/sh".into(),
        };
        assert_eq!(entries(Some(passwd.into()), parse_user), [ops]);
        let groups = entries(Some("adm:x:4:ops, web\nnone:x:5:\n".into()), parse_group);
        assert_eq!(groups.iter().map(|group| group.members.join("+")).collect::<Vec<_>>(), ["ops+web", ""]);
    }

    #[test]
    fn a_number_or_an_option_is_no_user_name() {
        let host = Observer;
        assert_eq!(host.user("root").map(|user| user.uid), Some(0));
        assert_eq!(host.user_by_id(0).map(|user| user.name), Some("root".into()));
        for name in ["0", "--help", "", "natron-no-such-user"] {
            assert_eq!(host.user(name), None, "{name}");
        }
    }
}
