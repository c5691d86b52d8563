//! `postgres.*`. Where Salt answers a server that is out of reach with nothing, or with False, these fail.

use std::path::PathBuf;

use super::system::databases::{
    self, AVAILABLE_EXTENSIONS, DATABASES, EXTENSIONS, LANGUAGES, Properties, SCHEMAS, TABLESPACES,
};
use super::system::privileges::Grant;
use super::system::roles::{self, Attributes, ROLES};
use super::system::{Login, Row, Server, clusters};
use crate::base::{Map, Result, Value, map};
use crate::engine::{Ctx, Probe, Unsupported, functions};
use crate::modules::common::{Given, succeeded};

functions! {
    struct Connection {
        login: Login,
        /// The system's user who runs psql. For a local server, `postgres` by default.
        runas: Given<String> = None,
    }

    struct Named {
        /// Its name.
        name: String,
        connection: Connection,
    }

    struct Role {
        login: Login,
        attributes: Attributes,
        /// The role's own password.
        rolepassword: Given<String> = None,
        /// When that expires.
        valid_until: Given<String> = None,
        /// How many sessions it may have.
        connlimit: Option<i64> = None,
        /// The system's user who runs psql.
        runas: Given<String> = None,
    }

    struct InSchema {
        /// The schema of a table, sequence or function.
        prepend: String = "public",
        connection: Connection,
    }

    /// Return the server's version.
    struct Version as "postgres.version", Reads => version { connection: Connection }

    /// Run a query, and return its rows. Each value is text.
    struct Query as "postgres.psql_query" => query {
        /// The SQL.
        query: String,
        connection: Connection,
        /// Run it in a transaction that may write, whatever the server's default is.
        write: bool = false,
    }

    /// Describe each database.
    struct ListDatabases as "postgres.db_list", Reads => list_databases { connection: Connection }

    /// Tell whether a database exists.
    struct HasDatabase as "postgres.db_exists", Reads => has_database { named: Named }

    /// Create a database.
    struct CreateDatabase as "postgres.db_create" => create_database {
        /// Its name.
        name: String,
        login: Login,
        properties: Properties,
        /// The system's user who runs psql.
        runas: Given<String> = None,
    }

    /// Change a database's tablespace or owner.
    struct AlterDatabase as "postgres.db_alter" => alter_database {
        /// Its name.
        name: String,
        login: Login,
        /// Where it is to be stored.
        tablespace: Given<String> = None,
        /// The role that is to own it.
        owner: Given<String> = None,
        _owner_recurse: Unsupported = false,
        /// The system's user who runs psql.
        runas: Given<String> = None,
    }

    /// End a database's sessions, and remove it.
    struct RemoveDatabase as "postgres.db_remove" => remove_database { named: Named }

    /// Describe each role.
    struct ListRoles as "postgres.user_list", Reads => list_roles {
        connection: Connection,
        /// Add each one's stored password.
        return_password: bool = false,
    }

    /// Describe a role, or return None.
    struct GetRole as "postgres.role_get", Reads => get_role {
        named: Named,
        /// Add its stored password.
        return_password: bool = false,
    }

    /// Tell whether a role exists.
    struct HasRole as "postgres.user_exists", Reads => has_role { named: Named }

    /// Create a role that may log in.
    struct CreateUser as "postgres.user_create" => create_user {
        /// Its name.
        username: String,
        role: Role,
    }

    /// Change a role.
    struct UpdateUser as "postgres.user_update" => update_user { user: CreateUser }

    /// Remove a role.
    struct RemoveUser as "postgres.user_remove" => remove_user {
        /// Its name.
        username: String,
        connection: Connection,
    }

    /// Create a role that may not log in.
    struct CreateGroup as "postgres.group_create" => create_group {
        /// Its name.
        groupname: String,
        role: Role,
    }

    /// Change a role.
    struct UpdateGroup as "postgres.group_update" => update_group { group: CreateGroup }

    /// Remove a role.
    struct RemoveGroup as "postgres.group_remove" => remove_group {
        /// Its name.
        groupname: String,
        connection: Connection,
    }

    /// Tell whether a role has privileges on an object.
    struct HasPrivileges as "postgres.has_privileges", Reads => has_privileges {
        grant: Grant,
        /// Whether it must be able to pass them on.
        grant_option: Option<bool> = None,
        place: InSchema,
    }

    /// Grant privileges. It returns False if the role had them.
    struct GrantPrivileges as "postgres.privileges_grant" => grant_privileges { wanted: HasPrivileges }

    /// Revoke privileges. It returns False if the role had none of them.
    struct RevokePrivileges as "postgres.privileges_revoke" => revoke_privileges { grant: Grant, place: InSchema }

    /// Describe each schema of a database.
    struct ListSchemas as "postgres.schema_list", Reads => list_schemas {
        /// The database.
        dbname: String,
        access: Access,
    }

    /// Tell whether a database has a schema.
    struct HasSchema as "postgres.schema_exists", Reads => has_schema {
        /// The database.
        dbname: String,
        /// The schema.
        name: String,
        access: Access,
    }

    /// Describe each tablespace.
    struct ListTablespaces as "postgres.tablespace_list", Reads => list_tablespaces { connection: Connection }

    /// Tell whether a tablespace exists.
    struct HasTablespace as "postgres.tablespace_exists", Reads => has_tablespace { named: Named }

    /// Describe each extension of `maintenance_db`.
    struct ListExtensions as "postgres.installed_extensions", Reads => list_extensions { connection: Connection }

    /// Tell whether `maintenance_db` has an extension.
    struct HasExtension as "postgres.is_installed_extension", Reads => has_extension { named: Named }

    /// Describe each extension that can be installed.
    struct ListAvailable as "postgres.available_extensions", Reads => list_available { connection: Connection }

    /// Tell whether an extension can be installed.
    struct IsAvailable as "postgres.is_available_extension", Reads => is_available { named: Named }

    /// Tell whether `maintenance_db` has a language.
    struct HasLanguage as "postgres.language_exists", Reads => has_language {
        /// The language.
        name: String,
        /// The database.
        maintenance_db: String,
        /// The system's user who runs psql.
        runas: Given<String> = None,
    }

    /// List Debian's clusters, each as `VERSION/NAME`.
    struct ListClusters as "postgres.cluster_list", Reads => list_clusters {
        /// Describe each.
        verbose: bool = false,
    }

    /// Tell whether one of Debian's clusters exists.
    struct HasCluster as "postgres.cluster_exists", Reads => has_cluster {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster's name.
        name: String = "main",
    }

    /// Tell whether a folder has been through initdb.
    struct HasData as "postgres.datadir_exists", Reads => has_data {
        /// The folder.
        name: PathBuf,
    }

    /// How the states, and the functions for schemas, name a connection.
    pub struct Access {
        /// The system's user who runs psql. For a local server, `postgres` by default.
        user: Given<String> = None,
        /// The role to connect as. This and the next three are by default the settings `postgres.user` and so on.
        db_user: Given<String> = None,
        /// Its password.
        db_password: Given<String> = None,
        /// The server's name, or the folder of its socket.
        db_host: Given<String> = None,
        /// Its port.
        db_port: Given<String> = None,
    }
}

impl Access {
    pub fn server(&self, probe: &Probe, database: Option<&str>) -> Result<Server> {
        let [user, password, host, port] =
            [&self.db_user, &self.db_password, &self.db_host, &self.db_port].map(|given| Given(given.0.clone()));
        let login = Login { user, host, port, maintenance_db: Given(database.map(Into::into)), password };
        Server::new(probe, &login, self.user.0.as_deref())
    }
}

fn connect(cx: &Ctx, login: &Login, runas: &Given<String>) -> Result<Server> {
    Server::new(&Probe::new(cx), login, runas.0.as_deref())
}

impl Connection {
    fn server(&self, cx: &Ctx) -> Result<Server> {
        connect(cx, &self.login, &self.runas)
    }

    fn list(&self, cx: &Ctx, sql: &str) -> Result<Map> {
        by_name(&self.server(cx)?, sql)
    }
}

impl Named {
    fn exists(&self, cx: &Ctx, sql: &str) -> Result<bool> {
        Ok(self.connection.server(cx)?.find(sql, &self.name)?.is_some())
    }
}

fn by_name(server: &Server, sql: &str) -> Result<Map> {
    let entry = |Row(mut row)| Some((row.shift_remove("name")?, row.into()));
    Ok(server.named(sql, None)?.into_iter().filter_map(entry).collect())
}

fn execute(cx: &Ctx, server: &Server, sql: &str) -> bool {
    succeeded(cx, server.execute(cx.host(), sql).map(drop))
}

fn version(args: Version, cx: &Ctx) -> Result<Value> {
    Ok(args.connection.server(cx)?.query("SHOW server_version")?.first().map(|row| row.text("server_version")).into())
}

fn query(args: Query, cx: &Ctx) -> Result<Value> {
    let sql = if args.write { format!("BEGIN READ WRITE; {}\n; COMMIT", args.query) } else { args.query };
    Ok(args.connection.server(cx)?.execute(cx.host(), &sql)?.into_iter().map(|row| row.0).collect())
}

fn list_databases(args: ListDatabases, cx: &Ctx) -> Result<Map> {
    args.connection.list(cx, DATABASES)
}

fn has_database(args: HasDatabase, cx: &Ctx) -> Result<bool> {
    args.named.exists(cx, DATABASES)
}

fn create_database(args: CreateDatabase, cx: &Ctx) -> Result<bool> {
    Ok(execute(cx, &connect(cx, &args.login, &args.runas)?, &args.properties.creation(&args.name)))
}

fn alter_database(args: AlterDatabase, cx: &Ctx) -> Result<bool> {
    let sql = databases::alteration(&args.name, args.owner.0.as_deref(), args.tablespace.0.as_deref());
    Ok(execute(cx, &connect(cx, &args.login, &args.runas)?, &sql))
}

fn remove_database(args: RemoveDatabase, cx: &Ctx) -> Result<bool> {
    args.named.connection.server(cx)?.execute(cx.host(), &databases::removal(&args.named.name)).map(|_| true)
}

fn described_roles(server: &Server, name: Option<&str>, with_password: bool) -> Result<Map> {
    let describe = |row: Row| {
        let mut about = map! {
            "superuser" => row.is("superuser"), "inherits privileges" => row.is("inherit"),
            "can create roles" => row.is("createroles"), "can create databases" => row.is("createdb"),
            "can update system catalogs" => Value::Null, "can login" => row.is("login"),
            "replication" => row.is("replication"), "connections" => Value::Null,
            "expiry time" => Some(row.text("valid_until")).filter(|time| time.contains(':')),
            "defaults variables" => row.text("variables"), "groups" => roles::groups(&row),
        };
        if with_password {
            about.insert("password".into(), roles::stored_password(server, row.text("name"))?.into());
        }
        Ok((row.text("name").into(), about.into()))
    };
    server.named(ROLES, name)?.into_iter().map(describe).collect()
}

fn list_roles(args: ListRoles, cx: &Ctx) -> Result<Map> {
    described_roles(&args.connection.server(cx)?, None, args.return_password)
}

fn get_role(args: GetRole, cx: &Ctx) -> Result<Value> {
    let Named { name, connection } = args.named;
    Ok(described_roles(&connection.server(cx)?, Some(&name), args.return_password)?.into_values().next().into())
}

fn has_role(args: HasRole, cx: &Ctx) -> Result<bool> {
    args.named.exists(cx, ROLES)
}

impl Role {
    /// `is_new_user` is `None` for a role that must exist.
    fn set(&self, cx: &Ctx, name: &str, is_new_user: Option<bool>) -> Result<bool> {
        let server = connect(cx, &self.login, &self.runas)?;
        let old = server.find(ROLES, name)?;
        if old.is_some() == is_new_user.is_some() {
            return Ok(false);
        }
        let (password, valid_until) = (self.rolepassword.0.as_deref(), self.valid_until.0.as_deref());
        let change = roles::Change {
            name,
            attributes: &self.attributes,
            password,
            valid_until,
            connection_limit: self.connlimit,
        };
        Ok(execute(cx, &server, &change.statements(old.as_ref(), is_new_user == Some(true))?))
    }
}

fn create_user(args: CreateUser, cx: &Ctx) -> Result<bool> {
    args.role.set(cx, &args.username, Some(true))
}

fn update_user(args: UpdateUser, cx: &Ctx) -> Result<bool> {
    args.user.role.set(cx, &args.user.username, None)
}

fn remove_user(args: RemoveUser, cx: &Ctx) -> Result<bool> {
    Ok(execute(cx, &args.connection.server(cx)?, &roles::removal(&args.username)))
}

fn create_group(args: CreateGroup, cx: &Ctx) -> Result<bool> {
    args.role.set(cx, &args.groupname, Some(false))
}

fn update_group(args: UpdateGroup, cx: &Ctx) -> Result<bool> {
    args.group.role.set(cx, &args.group.groupname, None)
}

fn remove_group(args: RemoveGroup, cx: &Ctx) -> Result<bool> {
    Ok(execute(cx, &args.connection.server(cx)?, &roles::removal(&args.groupname)))
}

impl HasPrivileges {
    fn lacking(&self, cx: &Ctx) -> Result<(Option<String>, Server)> {
        let server = self.place.connection.server(cx)?;
        Ok((self.grant.granting(&server, &self.place.prepend, self.grant_option == Some(true))?, server))
    }
}

fn has_privileges(args: HasPrivileges, cx: &Ctx) -> Result<bool> {
    Ok(args.lacking(cx)?.0.is_none())
}

fn grant_privileges(args: GrantPrivileges, cx: &Ctx) -> Result<bool> {
    let (sql, server) = args.wanted.lacking(cx)?;
    Ok(sql.is_some_and(|sql| execute(cx, &server, &sql)))
}

fn revoke_privileges(args: RevokePrivileges, cx: &Ctx) -> Result<bool> {
    let server = args.place.connection.server(cx)?;
    Ok(args.grant.revoking(&server, &args.place.prepend)?.is_some_and(|sql| execute(cx, &server, &sql)))
}

fn list_schemas(args: ListSchemas, cx: &Ctx) -> Result<Map> {
    by_name(&args.access.server(&Probe::new(cx), Some(&args.dbname))?, SCHEMAS)
}

fn has_schema(args: HasSchema, cx: &Ctx) -> Result<bool> {
    Ok(args.access.server(&Probe::new(cx), Some(&args.dbname))?.find(SCHEMAS, &args.name)?.is_some())
}

fn list_tablespaces(args: ListTablespaces, cx: &Ctx) -> Result<Map> {
    args.connection.list(cx, TABLESPACES)
}

fn has_tablespace(args: HasTablespace, cx: &Ctx) -> Result<bool> {
    args.named.exists(cx, TABLESPACES)
}

fn list_extensions(args: ListExtensions, cx: &Ctx) -> Result<Map> {
    args.connection.list(cx, EXTENSIONS)
}

fn has_extension(args: HasExtension, cx: &Ctx) -> Result<bool> {
    args.named.exists(cx, EXTENSIONS)
}

fn list_available(args: ListAvailable, cx: &Ctx) -> Result<Map> {
    let rows = args.connection.server(cx)?.query(AVAILABLE_EXTENSIONS)?;
    Ok(rows.into_iter().map(|row| (row.text("name").into(), row.0.into())).collect())
}

fn is_available(args: IsAvailable, cx: &Ctx) -> Result<bool> {
    args.named.exists(cx, AVAILABLE_EXTENSIONS)
}

fn has_language(args: HasLanguage, cx: &Ctx) -> Result<bool> {
    let [user, host, port, password] = [const { Given(None) }; 4];
    let login = Login { user, host, port, maintenance_db: Given(Some(args.maintenance_db)), password };
    Ok(connect(cx, &login, &args.runas)?.find(LANGUAGES, &args.name)?.is_some())
}

fn list_clusters(args: ListClusters, _: &Ctx) -> Result<Value> {
    clusters::list().map(|all| if args.verbose { all.into() } else { all.into_keys().collect() })
}

fn has_cluster(args: HasCluster, _: &Ctx) -> Result<bool> {
    Ok(clusters::list()?.contains_key(&*format!("{}/{}", args.version, args.name)))
}

fn has_data(args: HasData, _: &Ctx) -> Result<bool> {
    Ok(clusters::has_data(&args.name))
}
