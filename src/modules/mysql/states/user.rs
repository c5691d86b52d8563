//! `mysql_user.*`

use super::{once_reachable, pending};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Ignored, Probe, State, states};
use crate::modules::mysql::system::accounts::{Account, Login, Password, needs_password};
use crate::modules::mysql::system::{Connection, Server};

states! {
    struct Who {
        /// The user.
        name: String,
        /// The host part of the account.
        host: String = "localhost",
    }

    /// Have an account that logs in as given.
    struct Present as "mysql_user.present", Reads {
        who: Who,
        password: Password,
        /// Let it have no password.
        allow_passwordless: bool = false,
        /// Let the system's user of that name in, with no password.
        unix_socket: bool = false,
        _password_column: Ignored = None,
        /// How the password is checked. Unless given, as the account has it, or else as the server does.
        auth_plugin: Option<String> = None,
        connection: Connection,
    }

    /// Have no such account.
    struct Absent as "mysql_user.absent", Reads { who: Who, connection: Connection }
}

impl Who {
    fn account(&self) -> Account<'_> {
        Account { user: &self.name, host: &self.host }
    }
}

impl Present {
    fn login(&self) -> Result<Login<'_>> {
        self.password.login(self.allow_passwordless, self.unix_socket).ok_or_else(needs_password)
    }

    fn without_password(&self, login: Login) -> &'static str {
        if self.allow_passwordless && matches!(login, Login::Socket | Login::Open) {
            " with passwordless login"
        } else {
            ""
        }
    }

    fn manner(&self, login: Login) -> String {
        [self.without_password(login), if login == Login::Socket { " using unix_socket" } else { "" }].concat()
    }
}

fn verb(login: Login) -> &'static str {
    if matches!(login, Login::Socket | Login::Open) { "cleared" } else { "changed" }
}

impl State for Present {
    /// With whether the account exists.
    type Plan = (Server, bool);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (account, login, server) = (self.who.account(), self.login()?, self.connection.server(probe)?);
        once_reachable(|| {
            let (server, Some(row)) = account.reach(server.clone(), Some(login))? else {
                return Ok(pending(
                    (server, false),
                    format!("User {account} is set to be added{}", self.manner(login)),
                ));
            };
            let plugin = self.auth_plugin.as_ref().filter(|_| verb(login) == "changed");
            if !account.logs_in_by(&server, &row, login)
                || plugin.is_some_and(|it| row.get("plugin") != Some(&it.into()))
            {
                return Ok(pending(
                    (server, true),
                    format!("Password for user {account} is set to be {}", verb(login)),
                ));
            }
            let how = match login {
                Login::Password(_) => " with the desired password",
                Login::Hash(_) => " with the desired password hash",
                _ => self.without_password(login),
            };
            Ok(Check::Satisfied(format!("User {account} is already present{how}")))
        })
    }

    fn apply(&self, (server, exists): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (account, login) = (self.who.account(), self.login()?);
        let (statement, work) = if exists { ("ALTER", "change password for") } else { ("CREATE", "create") };
        let defined = account.define(&server, cx.host(), statement, login, self.auth_plugin.as_deref());
        defined.map_err(|error| error.reworded(|why| format!("Failed to {work} user {account} ({why})")))?;
        *changes = map! { account.user => if exists { "Updated" } else { "Present" } };
        Ok(match exists {
            true => format!("Password for user {account} has been {}", verb(login)),
            false => format!("The user {account} has been added{}", self.manner(login)),
        })
    }
}

impl State for Absent {
    type Plan = Server;

    fn check(&self, probe: &Probe) -> Result<Check<Server>> {
        let (account, server) = (self.who.account(), self.connection.server(probe)?);
        once_reachable(|| {
            Ok(match account.find(&server)? {
                Some(_) => pending(server, format!("User {account} is set to be removed")),
                None => Check::Satisfied(format!("User {account} is not present, so it cannot be removed")),
            })
        })
    }

    fn apply(&self, server: Server, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.who.account().remove(&server, cx.host())?;
        *changes = map! { &self.who.name => "Absent" };
        Ok(format!("User {} has been removed", self.who.account()))
    }
}
