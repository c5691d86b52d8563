//! `mysql.*`

mod accounts;
mod databases;

use super::system::{Connection, Server};
use crate::base::{Error, Map, Result, Value};
use crate::engine::{Ctx, Probe, Url, functions};

functions! {
    /// Run a statement, and return its rows or how many it changed.
    struct Query as "mysql.query" => query {
        /// The database that it runs in.
        database: String,
        /// The statement.
        query: String,
        connection: Connection,
    }

    /// Run a file of statements, and return the last table.
    struct FileQuery as "mysql.file_query" => file_query {
        /// The database that they run in.
        database: String,
        /// A local, `salt://` or http(s) file.
        file_name: String,
        connection: Connection,
    }

    /// Return the server's version.
    struct Version as "mysql.version", Reads => version { connection: Connection }

    /// Return the server's counters.
    struct Status as "mysql.status", Reads => status { connection: Connection }

    /// List a session's variables.
    struct ShowVariables as "mysql.showvariables", Reads => show_variables { connection: Connection }

    /// List the server's variables.
    struct ShowGlobal as "mysql.showglobal", Reads => show_global { connection: Connection }

    /// Describe the sessions.
    struct ProcessList as "mysql.processlist", Reads => process_list { connection: Connection }

    /// List the plugins, each with its status.
    struct Plugins as "mysql.plugins_list", Reads => plugins { connection: Connection }

    /// Describe the position of the binary log.
    struct MasterStatus as "mysql.get_master_status", Reads => master_status { connection: Connection }

    /// Describe a replica's progress.
    struct SlaveStatus as "mysql.get_slave_status", Reads => slave_status { connection: Connection }

    /// Return the seconds that a replica is behind: -1 if it is none, and -2 if it has stopped.
    struct SlaveLag as "mysql.slave_lag", Reads => slave_lag { connection: Connection }
}

fn server(connection: &Connection, cx: &Ctx) -> Result<Server> {
    connection.server(&Probe::new(cx))
}

fn query(args: Query, cx: &Ctx) -> Result<Map> {
    server(&args.connection, cx)?.using(&args.database).query(cx.host(), &args.query)
}

fn file_query(args: FileQuery, cx: &Ctx) -> Result<Map> {
    let script = cx.files.load(&Url::parse(&args.file_name, &cx.saltenv())?)?;
    let script = script.ok_or_else(|| Error::execution(format!("File {} does not exist", args.file_name)))?;
    server(&args.connection, cx)?.using(&args.database).script(cx.host(), &script)
}

fn version(args: Version, cx: &Ctx) -> Result<String> {
    server(&args.connection, cx)?.version()
}

fn status(args: Status, cx: &Ctx) -> Result<Map> {
    let pair = |mut row: Map| row.shift_remove("Variable_name").zip(row.shift_remove("Value"));
    Ok(server(&args.connection, cx)?.rows("SHOW STATUS")?.into_iter().filter_map(pair).collect())
}

fn show_variables(args: ShowVariables, cx: &Ctx) -> Result<Vec<Map>> {
    server(&args.connection, cx)?.rows("SHOW VARIABLES")
}

fn show_global(args: ShowGlobal, cx: &Ctx) -> Result<Vec<Map>> {
    server(&args.connection, cx)?.rows("SHOW GLOBAL VARIABLES")
}

fn process_list(args: ProcessList, cx: &Ctx) -> Result<Vec<Map>> {
    Ok(server(&args.connection, cx)?.rows("SHOW FULL PROCESSLIST")?.into_iter().map(with_numbers).collect())
}

fn plugins(args: Plugins, cx: &Ctx) -> Result<Vec<Map>> {
    server(&args.connection, cx)?
        .rows("SELECT PLUGIN_NAME AS name, PLUGIN_STATUS AS status FROM INFORMATION_SCHEMA.PLUGINS")
}

/// The client prints numbers as it does text.
fn with_numbers(row: Map) -> Map {
    row.into_iter()
        .map(|(key, it)| (key, it.as_str().and_then(|text| text.parse::<i64>().ok()).map_or(it, Into::into)))
        .collect()
}

/// MySQL 8.4 knows only the newer statement.
fn replication(server: &Server, [older, newer]: [&str; 2]) -> Result<Value> {
    let mut rows = server.rows(older).or_else(|error| server.rows(newer).or(Err(error)))?;
    Ok(rows.pop().map_or(Value::List(Vec::new()), |row| with_numbers(row).into()))
}

fn master_status(args: MasterStatus, cx: &Ctx) -> Result<Value> {
    replication(&server(&args.connection, cx)?, ["SHOW MASTER STATUS", "SHOW BINARY LOG STATUS"])
}

fn slave_status(args: SlaveStatus, cx: &Ctx) -> Result<Value> {
    replication(&server(&args.connection, cx)?, ["SHOW SLAVE STATUS", "SHOW REPLICA STATUS"])
}

fn slave_lag(args: SlaveLag, cx: &Ctx) -> Result<Value> {
    let status = slave_status(SlaveStatus { connection: args.connection }, cx)?;
    Ok(match status.get("Seconds_Behind_Master").or(status.get("Seconds_Behind_Source")) {
        None => (-1).into(),
        Some(Value::Null) => (-2).into(),
        Some(seconds) => seconds.clone(),
    })
}
