//! `user.*`: user accounts.

use super::{one_liners, succeeded};
use crate::engine::{Cosmetic, Ctx, Entry, FromArgument, Function, Lacking, OneOrMany, args};
use crate::host::accounts::{DETAILS, NewUser, User, UserChange};
use crate::host::{Host, Observer};
use crate::value::{Error, Map, Result, Sorting, Value, map};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<Info>(),
    Entry::of::<Getent>(),
    Entry::of::<ListGroups>(),
    Entry::of::<PrimaryGroup>(),
    Entry::of::<ListUsers>(),
    Entry::of::<Add>(),
    Entry::of::<Delete>(),
    Entry::of::<Rename>(),
    Entry::of::<Chuid>(),
    Entry::of::<Chgid>(),
    Entry::of::<Chshell>(),
    Entry::of::<Chhome>(),
    Entry::of::<Chgroups>(),
    Entry::of::<Chfullname>(),
    Entry::of::<Chroomnumber>(),
    Entry::of::<Chworkphone>(),
    Entry::of::<Chhomephone>(),
    Entry::of::<Chother>(),
];

/// A value for which empty text and `False` mean the same as leaving it out, as templates often give them.
pub struct Given<T>(pub Option<T>);

impl<T: FromArgument> FromArgument for Given<T> {
    const KIND: &'static str = T::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let is_blank = !value.is_truthy() && !matches!(value, Value::Int(_));
        if is_blank { Ok(Self(None)) } else { T::from_argument(value, spelling).map(|given| Self(Some(given))) }
    }
}

/// On, off, or left as it is. Empty text and `None`, which a template writes for a missing value, leave it.
pub struct Toggle(pub Option<bool>);

impl FromArgument for Toggle {
    const KIND: &'static str = bool::KIND;

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        let is_missing = matches!(value.as_str(), Some("" | "None"));
        if is_missing { Ok(Self(None)) } else { Option::from_argument(value, spelling).map(Self) }
    }
}

/// A list of names, or text with commas between them.
pub struct Names(pub Vec<String>);

impl FromArgument for Names {
    const KIND: &'static str = "list";

    fn from_argument(value: Value, spelling: Option<String>) -> Result<Self, String> {
        match value {
            Value::Str(text) => Ok(Self(text.split(',').filter(|name| !name.is_empty()).map(Into::into).collect())),
            Value::Bool(false) => Ok(Self(Vec::new())),
            other => OneOrMany::from_argument(other, spelling).map(|names| Self(names.0)),
        }
    }
}

args! {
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

    pub struct Named {
        /// The user's name.
        pub name: String,
    }

    /// Return a user's account, or an empty map if there is none.
    struct Info as "user.info", Reads { user: Named, _root: Lacking = None }

    /// List all accounts.
    struct Getent as "user.getent", Reads { _refresh: Cosmetic = false, _root: Lacking = None }

    /// List the groups that a user is in.
    struct ListGroups as "user.list_groups", Reads { user: Named }

    /// Return the name of a user's own group.
    struct PrimaryGroup as "user.primary_group", Reads { user: Named }

    /// List the names of all users.
    struct ListUsers as "user.list_users", Reads { _root: Lacking = None }

    /// Add a user.
    struct Add as "user.add" {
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
        _loginclass: Cosmetic = None,
        /// Leave the user out of lastlog and faillog.
        nologinit: bool = false,
        _root: Lacking = None,
        /// Whether to make a primary group with the user's name; as /etc/login.defs says unless given.
        usergroup: Option<bool> = None,
        /// Write to /etc even if a directory service has this name.
        local: bool = false,
    }

    /// Remove a user.
    struct Delete as "user.delete" {
        user: Named,
        /// Remove their home too.
        remove: bool = false,
        /// Do so even if they are logged in.
        force: bool = false,
        _root: Lacking = None,
        /// Edit the files in /etc directly.
        local: bool = false,
    }

    /// Rename a user.
    struct Rename as "user.rename" {
        user: Named,
        /// The new name.
        new_name: String,
        _root: Lacking = None,
    }

    /// Change a user's id.
    struct Chuid as "user.chuid" {
        user: Named,
        /// The new id.
        uid: u32,
        _root: Lacking = None,
    }

    /// Change a user's primary group.
    struct Chgid as "user.chgid" {
        user: Named,
        /// The group's name or id.
        gid: String,
        _root: Lacking = None,
    }

    /// Change a user's login shell.
    struct Chshell as "user.chshell" {
        user: Named,
        /// The shell's path.
        shell: String,
        _root: Lacking = None,
    }

    /// Change a user's home.
    struct Chhome as "user.chhome" {
        user: Named,
        /// The new path.
        home: String,
        /// Move the old home there.
        persist: bool = false,
        _root: Lacking = None,
    }

    /// Set the groups that a user is in.
    struct Chgroups as "user.chgroups" {
        user: Named,
        /// The groups.
        groups: Names,
        /// Leave the user in their other groups.
        append: bool = false,
        _root: Lacking = None,
    }
}

macro_rules! details {
    ($($doc:literal $type:ident as $name:literal: $field:ident,)*) => {$(
        args! {
            #[doc = $doc]
            struct $type as $name {
                user: Named,
                /// The new text.
                $field: Option<String>,
                _root: Lacking = None,
            }
        }

        impl Function for $type {
            type Output = bool;

            fn call(self, cx: &Ctx) -> Result<bool> {
                let text = self.$field.unwrap_or_default();
                let given = DETAILS.map(|name| (name == stringify!($field)).then_some(text.as_str()));
                let gecos = gecos(given, existing(cx.host(), &self.user.name)?.details());
                Ok(succeeded(cx, gecos.and_then(|it| cx.host().accounts(false).change_user(&self.user.name, UserChange::Gecos(it.as_bytes())))))
            }
        }
    )*};
}

details! {
    " Change a user's full name." Chfullname as "user.chfullname": fullname,
    " Change a user's room." Chroomnumber as "user.chroomnumber": roomnumber,
    " Change a user's telephone at work." Chworkphone as "user.chworkphone": workphone,
    " Change a user's telephone at home." Chhomephone as "user.chhomephone": homephone,
    " Change the last of a user's details." Chother as "user.chother": other,
}

one_liners! {
    Info: Map = |it, cx| Ok(cx.host().user(&it.user.name).map(|user| describe(cx.host(), &user)).unwrap_or_default());
    Getent: Vec<Map> = |_, cx| Ok(cx.host().all_users().iter().map(|user| describe(cx.host(), user)).collect());
    ListGroups: Vec<String> = |it, cx| {
        Ok(cx.host().user(&it.user.name).map(|user| group_names(cx.host(), &user)).unwrap_or_default())
    };
    Delete: bool = |it, cx| Ok(succeeded(cx, cx.host().accounts(it.local).remove_user(&it.user.name, it.remove, it.force)));
    Chuid: bool = |it, cx| it.user.change(cx, UserChange::Uid { uid: it.uid, may_share: false });
    Chgid: bool = |it, cx| it.user.change(cx, UserChange::Gid(group_id(cx.host(), &it.gid)?));
    Chshell: bool = |it, cx| it.user.change(cx, UserChange::Shell(&it.shell));
    Chhome: bool = |it, cx| it.user.change(cx, UserChange::Home { path: &it.home, moves: it.persist });
    Chgroups: bool = |it, cx| Ok(succeeded(cx, set_groups(cx.host(), &it.user.name, &it.groups.0, it.append, false)));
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

impl Function for PrimaryGroup {
    type Output = String;

    fn call(self, cx: &Ctx) -> Result<String> {
        let user = existing(cx.host(), &self.user.name)?;
        Ok(cx.host().group_by_id(user.gid).map_or_else(|| user.gid.to_string(), |group| group.name))
    }
}

impl Function for ListUsers {
    type Output = Vec<String>;

    fn call(self, cx: &Ctx) -> Result<Vec<String>> {
        let mut names: Vec<_> = cx.host().all_users().into_iter().map(|user| user.name).collect();
        names.arrange();
        Ok(names)
    }
}

impl Function for Add {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        let new = NewUser {
            name: &self.user.name,
            uid: self.uid.0,
            gid: None,
            own_group: self.usergroup,
            gecos: &gecos(self.details.given(), [""; 5])?,
            home: self.home.0.as_deref(),
            shell: self.shell.0.as_deref(),
            makes_home: self.createhome,
            is_system: self.system,
            may_share_uid: !self.unique,
            skips_login_records: self.nologinit,
        };
        Ok(succeeded(cx, add(cx.host(), new, self.gid.0.as_deref(), &self.groups.0, self.local)))
    }
}

impl Function for Rename {
    type Output = bool;

    fn call(self, cx: &Ctx) -> Result<bool> {
        if cx.host().user(&self.new_name).is_some() {
            return Err(Error::execution(format!("User '{}' already exists", self.new_name)));
        }
        self.user.change(cx, UserChange::Name(&self.new_name))
    }
}
