//! Functions for databases.

use super::server;
use crate::base::{Map, Result, Value};
use crate::engine::{Ctx, functions};
use crate::modules::mysql::system::databases::Database;
use crate::modules::mysql::system::{Connection, identifier};

functions! {
    struct Named {
        /// The database.
        name: String,
        connection: Connection,
    }

    /// List the databases.
    struct List as "mysql.db_list", Reads => list { connection: Connection }

    /// Tell whether there is such a database.
    struct Exists as "mysql.db_exists", Reads => exists { named: Named }

    /// Return a database's character set and collation.
    struct Get as "mysql.db_get", Reads => get { named: Named }

    /// List a database's tables, or return `False`.
    struct Tables as "mysql.db_tables", Reads => tables { named: Named }

    /// Make a database. `False` if it exists.
    struct Create as "mysql.db_create" => create { database: Database, connection: Connection }

    /// Change a database's character set or collation.
    struct Alter as "mysql.alter_db" => alter { database: Database, connection: Connection }

    /// Remove a database. `False` if there is none.
    struct Remove as "mysql.db_remove" => remove { named: Named }

    struct Upkeep {
        /// The database.
        name: String,
        /// Only this table.
        table: Option<String> = None,
        connection: Connection,
    }

    /// Check a database's tables.
    struct CheckTables as "mysql.db_check" => check { upkeep: Upkeep }

    /// Repair them.
    struct Repair as "mysql.db_repair" => repair { upkeep: Upkeep }

    /// Optimise them.
    struct Optimize as "mysql.db_optimize" => optimize { upkeep: Upkeep }
}

fn list(args: List, cx: &Ctx) -> Result<Vec<String>> {
    server(&args.connection, cx)?.column("SHOW DATABASES")
}

fn exists(Exists { named }: Exists, cx: &Ctx) -> Result<bool> {
    Ok(!get(Get { named }, cx)?.is_empty())
}

fn get(Get { named }: Get, cx: &Ctx) -> Result<Map> {
    Ok(server(&named.connection, cx)?.database(&named.name)?.unwrap_or_default())
}

fn tables(Tables { named }: Tables, cx: &Ctx) -> Result<Value> {
    let (server, statement) = (server(&named.connection, cx)?, format!("SHOW TABLES IN {}", identifier(&named.name)?));
    server.database(&named.name)?.map_or(Ok(false.into()), |_| server.column(&statement).map(Into::into))
}

fn create(Create { database, connection }: Create, cx: &Ctx) -> Result<bool> {
    let server = server(&connection, cx)?;
    Ok(server.database(&database.name)?.is_none() && database.define(&server, cx.host(), "CREATE").map(|()| true)?)
}

fn alter(args: Alter, cx: &Ctx) -> Result<bool> {
    args.database.define(&server(&args.connection, cx)?, cx.host(), "ALTER").map(|()| true)
}

fn remove(Remove { named }: Remove, cx: &Ctx) -> Result<bool> {
    let server = server(&named.connection, cx)?;
    Ok(server.database(&named.name)?.is_some() && server.drop_database(cx.host(), &named.name).map(|()| true)?)
}

impl Upkeep {
    fn run(self, cx: &Ctx, verb: &str) -> Result<Value> {
        let (server, database) = (server(&self.connection, cx)?, identifier(&self.name)?);
        let of = |table: &String| -> Result<Value> {
            let rows = server.execute(cx.host(), &format!("{verb} TABLE {database}.{}", identifier(table)?))?;
            Ok(rows
                .concat()
                .into_iter()
                .map(|row| row.into_iter().map(|(name, it)| (name.into(), it)).collect::<Map>())
                .collect())
        };
        let all = || server.column(&format!("SHOW TABLES IN {database}"))?.iter().map(of).collect::<Result<Vec<_>>>();
        self.table.as_ref().map_or_else(|| all().map(Into::into), of)
    }
}

fn check(args: CheckTables, cx: &Ctx) -> Result<Value> {
    args.upkeep.run(cx, "CHECK")
}

fn repair(args: Repair, cx: &Ctx) -> Result<Value> {
    args.upkeep.run(cx, "REPAIR")
}

fn optimize(args: Optimize, cx: &Ctx) -> Result<Value> {
    args.upkeep.run(cx, "OPTIMIZE")
}
