//! Users and groups.

use super::passwords::{self, Encryption};
use super::{Row, Server, identifier, literal};
use crate::base::{Map, Result, Value, json};
use crate::engine::args;
use crate::modules::common::{Names, Toggle};

pub const ROLES: &str = "SELECT rolname AS name, rolsuper AS superuser, rolinherit AS inherit, \
    rolcreaterole AS createroles, rolcreatedb AS createdb, rolcanlogin AS login, rolreplication AS replication, \
    rolvaliduntil::timestamp(0) AS valid_until, rolconfig AS variables, \
    (SELECT json_agg(pg_get_userbyid(roleid)) FROM pg_auth_members WHERE member = pg_roles.oid) AS groups FROM pg_roles";
/// Only a superuser may read these.
const PASSWORDS: &str = "SELECT rolname AS name, rolpassword AS password FROM pg_authid";

args! {
    pub struct Attributes {
        /// Whether it may create databases.
        pub createdb: Toggle = None,
        /// Whether it may create roles.
        pub createroles: Toggle = None,
        /// How the password is stored: `md5` or `scram-sha-256`. By default a new one is md5, and a right one stays.
        pub encrypted: Option<Encryption> = None,
        /// Whether it is a superuser.
        pub superuser: Toggle = None,
        /// Whether it may replicate.
        pub replication: Toggle = None,
        /// Whether it has the rights of its groups.
        pub inherit: Toggle = None,
        /// Whether it may log in. A new user may, and a new group may not.
        pub login: Toggle = None,
        /// Roles to be a member of. Others stay.
        pub groups: Option<Names> = None,
    }
}

pub fn groups(role: &Row) -> Vec<Value> {
    json::parse(role.text("groups")).ok().and_then(|it| it.as_list().map(<[_]>::to_vec)).unwrap_or_default()
}

pub fn stored_password(server: &Server, name: &str) -> Result<String> {
    Ok(server.find(PASSWORDS, name)?.map(|row| row.text("password").into()).unwrap_or_default())
}

pub fn removal(name: &str) -> String {
    format!("DROP ROLE {}", identifier(name))
}

/// What is to be set in one role.
pub struct Change<'a> {
    pub name: &'a str,
    pub attributes: &'a Attributes,
    /// Empty text removes it.
    pub password: Option<&'a str>,
    pub valid_until: Option<&'a str>,
    pub connection_limit: Option<i64>,
}

impl Change<'_> {
    /// Each with its argument's name and its keyword.
    fn flags(&self, old: Option<&Row>) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
        let Attributes { createdb, createroles, superuser, replication, inherit, login, .. } = self.attributes;
        let flags = [
            ("createdb", "CREATEDB", createdb),
            ("inherit", "INHERIT", inherit),
            ("login", "LOGIN", login),
            ("createroles", "CREATEROLE", createroles),
            ("replication", "REPLICATION", replication),
            ("superuser", "SUPERUSER", superuser),
        ];
        let given = flags.into_iter().filter_map(|(name, keyword, wanted)| Some((name, keyword, wanted.0?)));
        given.filter(move |(name, _, wanted)| old.is_none_or(|old| old.is(name) != *wanted))
    }

    fn new_groups(&self, old: Option<&Row>) -> Vec<&str> {
        let (wanted, held) = (self.attributes.groups.iter().flat_map(|it| &it.0), old.map(groups).unwrap_or_default());
        wanted.map(String::as_str).filter(|group| !held.contains(&(*group).into())).collect()
    }

    /// As a state reports them.
    pub fn differences(&self, old: &Row) -> Map {
        let mut all: Map = self.flags(Some(old)).map(|(name, _, wanted)| (name.into(), wanted.into())).collect();
        all.extend(self.password.map(|_| ("password".into(), true.into())));
        all.extend(self.valid_until.map(|time| ("valid_until".into(), time.into())));
        all.extend(Some(self.new_groups(Some(old))).filter(|it| !it.is_empty()).map(|it| ("groups".into(), it.into())));
        all
    }

    /// One transaction, so that no role is left without its groups.
    pub fn statements(&self, old: Option<&Row>, is_user: bool) -> Result<String> {
        let (name, mut start) = (identifier(self.name), "BEGIN");
        let mut options: Vec<_> =
            self.flags(old).map(|(_, keyword, is_on)| format!("{}{keyword}", if is_on { "" } else { "NO" })).collect();
        options.extend((old.is_none() && is_user && self.attributes.login.0.is_none()).then(|| "LOGIN".into()));
        options.extend(self.connection_limit.map(|limit| format!("CONNECTION LIMIT {limit}")));
        options.extend(self.valid_until.map(|time| format!("VALID UNTIL {}", literal(time))));
        if self.password == Some("") {
            options.push("PASSWORD NULL".into());
        } else if let Some(password) = self.password {
            let stored = passwords::stored_form(self.name, password, self.attributes.encrypted)?;
            if stored.is_none() && self.attributes.encrypted == Some(Encryption::Scram) {
                start = "BEGIN; SET LOCAL password_encryption = 'scram-sha-256'";
            }
            options.push(format!("PASSWORD {}", literal(stored.as_deref().unwrap_or(password))));
        }
        let verb = if old.is_some() { "ALTER" } else { "CREATE" };
        let grants = self.new_groups(old).into_iter().map(|group| format!("GRANT {} TO {name}; ", identifier(group)));
        Ok(format!("{start}; {verb} ROLE {name} {}; {}COMMIT", options.join(" "), grants.collect::<String>()))
    }
}
