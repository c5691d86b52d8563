//! `postgres_user.*` and `postgres_group.*`

use super::sql::{Connection, Managed, Verdict, Work, managed};
use crate::base::{Result, Value, map};
use crate::engine::{Probe, states};
use crate::modules::common::{Given, Toggle};
use crate::modules::postgres::system::roles::{self, Attributes, Change, ROLES};
use crate::modules::postgres::system::{Server, literal, passwords};

states! {
    struct Role {
        /// The role's name.
        name: String,
        attributes: Attributes,
        /// Its password, plain or as PostgreSQL stores it.
        password: Given<String> = None,
        /// Set the password without comparing it, for a server that shows none.
        refresh_password: Toggle = None,
        connection: Connection,
    }

    /// Have a role that may log in.
    struct UserPresent as "postgres_user.present", Reads {
        role: Role,
        /// The password for a new role that is given no other.
        default_password: Given<String> = None,
        /// When the password expires.
        valid_until: Given<String> = None,
    }

    /// Have no such role.
    struct UserAbsent as "postgres_user.absent", Reads {
        /// The role's name.
        name: String,
        connection: Connection,
    }

    /// Have a role for others to be members of.
    struct GroupPresent as "postgres_group.present", Reads { role: Role }

    /// Have no such role.
    struct GroupAbsent as "postgres_group.absent", Reads { user: UserAbsent }
}

managed!(UserPresent, UserAbsent, GroupPresent, GroupAbsent);

impl Role {
    fn compare(&self, server: &Server, user: Option<&UserPresent>) -> Result<Verdict> {
        let (Self { name, attributes, .. }, noun) = (self, if user.is_some() { "User" } else { "Group" });
        let (password, valid_until) = (self.password.0.as_deref(), user.and_then(|it| it.valid_until.0.as_deref()));
        let mut change = Change { name, attributes, password, valid_until, connection_limit: None };
        let old = server.find(ROLES, name)?;
        let (verb, changes) = if let Some(old) = &old {
            if let Some(password) = password.filter(|_| self.refresh_password.0 != Some(true))
                && passwords::matches(name, password, &roles::stored_password(server, name)?, attributes.encrypted)
            {
                change.password = None;
            }
            if let Some(time) = valid_until {
                let read = server.query(&format!("SELECT {}::timestamptz::timestamp(0) AS time", literal(time)))?;
                let held = Some(old.text("valid_until")).filter(|it| !it.is_empty()).unwrap_or("infinity");
                change.valid_until.take_if(|_| read.iter().all(|row| row.text("time") == held));
            }
            ("update", Value::from(change.differences(old)))
        } else {
            change.password = password.or(user.and_then(|it| it.default_password.0.as_deref()));
            ("create", "Present".into())
        };
        if !changes.is_truthy() {
            return Ok(Verdict::Right(format!("{noun} {name} is already present")));
        }
        let small = noun.to_lowercase();
        Ok(Verdict::Change(Work {
            sql: change.statements(old.as_ref(), user.is_some())?,
            comments: [
                format!("{noun} {name} is set to be {verb}d"),
                format!("The {small} {name} has been {verb}d"),
                format!("Failed to {verb} {small} {name}"),
            ],
            changes: map! { name => changes },
            previews_changes: old.is_some(),
        }))
    }
}

impl UserAbsent {
    fn removal(&self, server: &Server, noun: &str) -> Result<Verdict> {
        let name = &self.name;
        Ok(Verdict::removal(server.find(ROLES, name)?.is_some(), roles::removal(name), name, &format!("{noun} {name}")))
    }
}

impl Managed for UserPresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.role.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        self.role.compare(server, Some(self))
    }
}

impl Managed for GroupPresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.role.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        self.role.compare(server, None)
    }
}

impl Managed for UserAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        self.removal(server, "User")
    }
}

impl Managed for GroupAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.user.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        self.user.removal(server, "Group")
    }
}
