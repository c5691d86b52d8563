//! `user.*`: look accounts up.

use crate::engine::{Ctx, Entry, Function, Lacking, args};
use crate::host::accounts::User;
use crate::value::{Error, Map, Result, map};

pub const FUNCTIONS: &[Entry] =
    &[Entry::of::<Info>(), Entry::of::<ListGroups>(), Entry::of::<PrimaryGroup>(), Entry::of::<ListUsers>()];

args! {
    /// Return a user's account, or an empty map if there is none.
    struct Info as "user.info" {
        /// The user's name.
        name: String,
        _root: Lacking = None,
    }

    /// List the groups that a user is in.
    struct ListGroups as "user.list_groups" {
        /// The user's name.
        name: String,
    }

    /// Return the name of a user's own group.
    struct PrimaryGroup as "user.primary_group" {
        /// The user's name.
        name: String,
    }

    /// List the names of all users.
    struct ListUsers as "user.list_users" { _root: Lacking = None }
}

fn group_names(cx: &Ctx, user: &User) -> Vec<String> {
    let groups = cx.host().groups_of(user).into_iter().filter_map(|gid| cx.host().group_by_id(gid));
    let mut names: Vec<_> = groups.map(|group| group.name).collect();
    names.sort_unstable();
    names
}

impl Function for Info {
    type Output = Map;

    fn call(self, cx: &Ctx) -> Result<Map> {
        let Some(user) = cx.host().user(&self.name) else { return Ok(Map::new()) };
        let mut info = map! {
            "gid" => user.gid,
            "groups" => group_names(cx, &user),
            "home" => user.home.display().to_string(),
            "name" => user.name,
            "passwd" => user.password,
            "shell" => user.shell,
            "uid" => user.uid,
        };
        let mut details = user.gecos.splitn(5, ',');
        for name in ["fullname", "roomnumber", "workphone", "homephone", "other"] {
            info.insert(name.into(), details.next().unwrap_or_default().into());
        }
        Ok(info)
    }
}

impl Function for ListGroups {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        Ok(cx.host().user(&self.name).map(|user| group_names(cx, &user)).unwrap_or_default())
    }
}

impl Function for PrimaryGroup {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        let user =
            cx.host().user(&self.name).ok_or_else(|| Error::execution(format!("there is no user '{}'", self.name)))?;
        Ok(cx.host().group_by_id(user.gid).map_or_else(|| user.gid.to_string(), |group| group.name))
    }
}

impl Function for ListUsers {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        let mut names: Vec<_> = cx.host().all_users().into_iter().map(|user| user.name).collect();
        names.sort_unstable();
        Ok(names)
    }
}
