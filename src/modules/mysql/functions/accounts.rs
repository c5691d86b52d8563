//! Functions for accounts and their privileges.

use super::server;
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, Ignored, functions};
use crate::modules::common::Given;
use crate::modules::mysql::system::Connection;
use crate::modules::mysql::system::accounts::{Account, Password, needs_password};
use crate::modules::mysql::system::grants::{self, Grant};

functions! {
    struct Who {
        /// The user.
        user: String,
        /// The host part of the account.
        host: String = "localhost",
    }

    /// List the accounts.
    struct List as "mysql.user_list", Reads => list { connection: Connection }

    /// Return an account's row in `mysql.user`.
    struct Info as "mysql.user_info", Reads => info { who: Who, connection: Connection }

    /// Tell whether there is such an account, and whether it has that password.
    struct Exists as "mysql.user_exists", Reads => exists {
        who: Who,
        password: Password,
        /// Whether it has none.
        passwordless: bool = false,
        /// With `passwordless`: whether it logs in by the socket.
        unix_socket: bool = false,
        _password_column: Ignored = None,
        connection: Connection,
    }

    /// Make an account. `False` if it exists.
    struct Create as "mysql.user_create" => create {
        who: Who,
        password: Password,
        /// Let it have no password.
        allow_passwordless: bool = false,
        /// Let the system's user of that name in, with no password.
        unix_socket: bool = false,
        _password_column: Ignored = None,
        /// How the password is checked.
        auth_plugin: Option<String> = None,
        connection: Connection,
    }

    /// Change how an account logs in. `False` if there is none.
    struct ChangePassword as "mysql.user_chpass" => change_password { like: Create }

    /// Remove an account. `False` if there is none.
    struct Remove as "mysql.user_remove" => remove { who: Who, connection: Connection }

    /// Tell whether a user can log in.
    struct VerifyLogin as "mysql.verify_login", Reads => verify_login {
        /// The user.
        user: String,
        /// The password.
        password: String = "",
        connection: Connection,
    }

    /// List an account's privileges, or return `False`.
    struct Grants as "mysql.user_grants", Reads => list_grants { who: Who, connection: Connection }

    /// Tell whether an account has all of these privileges.
    struct GrantExists as "mysql.grant_exists", Reads => grant_exists { grant: Grant, connection: Connection }

    /// Give an account privileges.
    struct GrantAdd as "mysql.grant_add" => grant_add {
        grant: Grant,
        /// What its connections need: `SSL`, `X509`, `SUBJECT`, `ISSUER` or `CIPHER`.
        ssl_option: Given<crate::engine::OneOrMany<Map>> = None,
        connection: Connection,
    }

    /// Take privileges from an account.
    struct GrantRevoke as "mysql.grant_revoke" => grant_revoke { grant: Grant, connection: Connection }
}

impl Who {
    fn account(&self) -> Account<'_> {
        Account { user: &self.user, host: &self.host }
    }
}

fn list(args: List, cx: &Ctx) -> Result<Vec<Map>> {
    server(&args.connection, cx)?.rows("SELECT User, Host FROM mysql.user")
}

fn info(args: Info, cx: &Ctx) -> Result<Option<Map>> {
    args.who.account().find(&server(&args.connection, cx)?)
}

fn exists(args: Exists, cx: &Ctx) -> Result<bool> {
    let (account, login) =
        (args.who.account(), args.password.login(args.passwordless, args.passwordless && args.unix_socket));
    let (server, row) = account.reach(server(&args.connection, cx)?, login)?;
    Ok(row.is_some_and(|row| login.is_none_or(|login| account.logs_in_by(&server, &row, login))))
}

impl Create {
    fn define(&self, cx: &Ctx, verb: &str) -> Result<bool> {
        let login = self.password.login(self.allow_passwordless, self.unix_socket).ok_or_else(needs_password)?;
        let (server, row) = self.who.account().reach(server(&self.connection, cx)?, Some(login))?;
        if row.is_some() == (verb == "CREATE") {
            return Ok(false);
        }
        self.who.account().define(&server, cx.host(), verb, login, self.auth_plugin.as_deref()).map(|()| true)
    }
}

fn create(args: Create, cx: &Ctx) -> Result<bool> {
    args.define(cx, "CREATE")
}

fn change_password(args: ChangePassword, cx: &Ctx) -> Result<bool> {
    args.like.define(cx, "ALTER")
}

fn remove(args: Remove, cx: &Ctx) -> Result<bool> {
    let (server, account) = (server(&args.connection, cx)?, args.who.account());
    Ok(account.find(&server)?.is_some() && account.remove(&server, cx.host()).map(|()| true)?)
}

fn verify_login(args: VerifyLogin, cx: &Ctx) -> Result<bool> {
    Ok(server(&args.connection, cx)?.as_user(Some(&args.user), &args.password).version().is_ok())
}

fn list_grants(args: Grants, cx: &Ctx) -> Result<Value> {
    Ok(grants::shown(&server(&args.connection, cx)?, args.who.account())?.map_or(false.into(), Into::into))
}

fn grant_exists(args: GrantExists, cx: &Ctx) -> Result<bool> {
    args.grant.is_held(&server(&args.connection, cx)?)
}

fn grant_add(args: GrantAdd, cx: &Ctx) -> Result<bool> {
    let requirement = grants::requirement(&args.ssl_option.0.map(|it| it.0).unwrap_or_default())?;
    args.grant.add(&server(&args.connection, cx)?, cx.host(), requirement.as_ref().map(|it| &*it.0)).map(|()| true)
}

fn grant_revoke(args: GrantRevoke, cx: &Ctx) -> Result<bool> {
    let server = args.grant.validate().and_then(|()| server(&args.connection, cx))?;
    let statements = args.grant.revocations(&server, false)?;
    server.execute(cx.host(), &statements.join(";")).map(|_| !statements.is_empty())
}
