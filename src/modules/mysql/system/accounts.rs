//! Accounts, and how they log in.

use sha1::{Digest, Sha1};

use super::{Server, literal};
use crate::base::{Error, Map, Result, Value};
use crate::engine::args;
use crate::host::Host;
use crate::modules::common::Given;

pub const NATIVE: &str = "mysql_native_password";

#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub user: &'a str,
    pub host: &'a str,
}

args! {
    pub struct Password {
        /// The password.
        pub password: Given<String> = None,
        /// Its hash, in place of it.
        pub password_hash: Given<String> = None,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Login<'a> {
    Password(&'a str),
    Hash(&'a str),
    Socket,
    Open,
}

impl Password {
    /// `None` if nothing says how the user logs in.
    pub fn login(&self, allows_none: bool, by_socket: bool) -> Option<Login<'_>> {
        let secret =
            self.password.0.as_deref().map(Login::Password).or(self.password_hash.0.as_deref().map(Login::Hash));
        secret.or(by_socket.then_some(Login::Socket)).or(allows_none.then_some(Login::Open))
    }
}

pub fn needs_password() -> Error {
    Error::execution("Either password or password_hash must be specified, unless allow_passwordless is True")
}

impl std::fmt::Display for Account<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}@{}", self.user, self.host)
    }
}

impl Account<'_> {
    pub fn sql(self) -> String {
        format!("{}@{}", literal(self.user), literal(self.host))
    }

    /// Its row in `mysql.user`.
    pub fn find(self, server: &Server) -> Result<Option<Map>> {
        let (user, host) = (literal(self.user), literal(&self.host.to_lowercase()));
        Ok(server.rows(&format!("SELECT * FROM mysql.user WHERE User = {user} AND Host = {host}"))?.pop())
    }

    /// A state that has set the password of the connection's own user must still get in.
    pub fn reach(self, server: Server, login: Option<Login>) -> Result<(Server, Option<Map>)> {
        match (self.find(&server), login) {
            (Err(error), Some(Login::Password(password))) => {
                let server = server.as_user(Some(self.user), password);
                let row = self.find(&server).or(Err(error))?;
                Ok((server, row))
            }
            (row, _) => Ok((server, row?)),
        }
    }

    pub fn logs_in_by(self, server: &Server, row: &Map, login: Login) -> bool {
        let field = |key| row.get(key).filter(|it| it.is_truthy()).map(Value::to_string);
        let (plugin, stored) =
            (field("plugin").unwrap_or(NATIVE.into()), field("authentication_string").or(field("Password")));
        match login {
            Login::Socket => plugin.ends_with("_socket"),
            Login::Open => stored.is_none(),
            Login::Hash(hash) => {
                stored.is_some_and(|it| it == hash || (plugin == NATIVE && it.eq_ignore_ascii_case(hash)))
            }
            Login::Password(password) if plugin == NATIVE => {
                stored == Some(format!("*{}", hex::encode_upper(Sha1::digest(Sha1::digest(password)))))
            }
            // Other plugins salt their hashes, so only a login can tell.
            Login::Password(password) => {
                let try_it = || server.as_user(Some(self.user), password).column("SELECT CURRENT_USER()");
                stored.is_some() && try_it().is_ok_and(|who| who == [self.to_string()])
            }
        }
    }

    /// `verb` is `CREATE` or `ALTER`. Without a plugin, the account keeps its own.
    pub fn define(self, server: &Server, host: &Host, verb: &str, login: Login, plugin: Option<&str>) -> Result<()> {
        let own = self.find(server)?.and_then(|row| row.get("plugin").map(Value::to_string));
        let own = own.filter(|own| !own.is_empty() && !own.ends_with("_socket"));
        let plugin = plugin.or(own.as_deref());
        let how = match (login, server.is_mariadb()?, plugin.map(literal)) {
            (Login::Socket, ..) if self.host != "localhost" => {
                return Err(Error::execution("unix_socket is only for the host localhost"));
            }
            (Login::Socket, true, _) => "VIA unix_socket".into(),
            (Login::Socket, false, _) => "WITH auth_socket".into(),
            (Login::Open, ..) => "BY ''".into(),
            (Login::Password(password), _, None) => format!("BY {}", literal(password)),
            (Login::Password(password), true, Some(plugin)) => {
                format!("VIA {plugin} USING PASSWORD({})", literal(password))
            }
            (Login::Password(password), false, Some(plugin)) => format!("WITH {plugin} BY {}", literal(password)),
            (Login::Hash(hash), _, plugin) => format!("WITH {} AS {}", plugin.unwrap_or(NATIVE.into()), literal(hash)),
        };
        server.execute(host, &format!("{verb} USER {} IDENTIFIED {how}", self.sql())).map(drop)
    }

    pub fn remove(self, server: &Server, host: &Host) -> Result<()> {
        server.execute(host, &format!("DROP USER {}", self.sql())).map(drop)
    }
}
