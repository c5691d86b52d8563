//! Statements for a server. They go by the client's input, and a password by a private file.

use std::time::Instant;

use super::answers::{self, Row};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Ignored, Probe, Unsupported, args};
use crate::host::files::Scratch;
use crate::host::{Host, Observer, Reply, Tool};
use crate::modules::common::{Given, option};

/// Ends a statement that may hold semicolons.
const DELIMITER: &str = "__natron_end__";
/// Whatever the server's mode, [`literal`] is then read as it is meant, and `SHOW` quotes names in backticks.
const PLAIN_MODE: &str = "SET SESSION sql_mode = 'STRICT_ALL_TABLES', sql_quote_show_create = 1;\n";

args! {
    /// A MySQL connection
    pub struct Connection {
        /// The server. Each of these is otherwise the setting or pillar `mysql.NAME`, such as `mysql.host`.
        connection_host: Given<String> = None,
        /// Its port.
        connection_port: Given<String> = None,
        /// Its socket.
        connection_unix_socket: Given<String> = None,
        /// Who logs in.
        connection_user: Given<String> = None,
        /// Their password.
        connection_pass: Given<String> = None,
        /// The database that is used.
        connection_db: Given<String> = None,
        /// An option file to read them from.
        connection_default_file: Given<String> = None,
        _connection_default_group: Unsupported = None,
        _connection_charset: Ignored = None,
        _connection_use_unicode: Ignored = None,
        _client_flags: Ignored = None,
    }
}

#[derive(Clone)]
pub struct Server {
    options: Vec<String>,
    option_file: Option<String>,
    password: Option<String>,
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\0").replace('\r', "\\r"))
}

pub fn identifier(name: &str) -> Result<String> {
    // Clients differ on where a name with such an end stops.
    if name.is_empty() || name.contains(char::is_control) || name.contains("\\`") || name.ends_with('\\') {
        return Err(Error::invocation(format!("{name:?} cannot be a name in MySQL")));
    }
    Ok(format!("`{}`", name.replace('`', "``")))
}

impl Connection {
    pub fn server(&self, probe: &Probe) -> Result<Server> {
        let setting = |given: &Given<String>, name: &str| match (&given.0, &self.connection_default_file.0) {
            (None, None) => option(probe, &format!("mysql.{name}")).map(|it| it.is_truthy().then(|| it.to_string())),
            (given, _) => Ok(given.clone()),
        };
        let mut options = Vec::new();
        for (given, name, flag) in [
            (&self.connection_host, "host", "host"),
            (&self.connection_port, "port", "port"),
            (&self.connection_unix_socket, "unix_socket", "socket"),
            (&self.connection_user, "user", "user"),
            (&self.connection_db, "db", "database"),
        ] {
            options.extend(setting(given, name)?.map(|value| format!("--{flag}={value}")));
        }
        if options.iter().any(|option| option.starts_with("--socket=")) {
            options.retain(|option| !option.starts_with("--host=") && !option.starts_with("--port="));
        }
        let password = setting(&self.connection_pass, "pass")?;
        password.iter().for_each(|password| probe.secrets().add(password.as_bytes()));
        Ok(Server { options, option_file: setting(&self.connection_default_file, "default_file")?, password })
    }
}

impl Server {
    /// With no user, the same one.
    pub fn as_user(&self, user: Option<&str>, password: &str) -> Self {
        let mut other = Self { password: Some(password.into()), ..self.clone() };
        if let Some(user) = user {
            other.options.retain(|option| !option.starts_with("--database="));
            other.options.push(format!("--user={user}"));
        }
        other
    }

    pub fn using(mut self, database: &str) -> Self {
        self.options.extend((!database.is_empty()).then(|| format!("--database={database}")));
        self
    }

    fn run(&self, input: &[u8], more: &[&str], run: &dyn Fn(Tool) -> Result<Reply>) -> Result<Vec<Vec<Row>>> {
        let mut settings = String::new();
        if let Some(file) = &self.option_file {
            Observer.open_regular(file.as_ref())?;
            crate::host::lines::one_line("the option file's name", file)?;
            settings += &format!("!include {file}\n");
        }
        if let Some(password) = &self.password {
            let escaped = password.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
            settings += &format!("[client]\npassword=\"{escaped}\"\n");
        }
        let file = (!settings.is_empty()).then(|| Scratch::private(settings.as_bytes(), None)).transpose()?;
        let program = if Observer.which("mariadb").is_some() { "mariadb" } else { "mysql" };
        let tool = Tool::new(program).args(file.iter().map(|file| format!("--defaults-file={}", file.path.display())));
        // In binary mode the client obeys none of its own commands, such as `system`.
        let tool = tool.args(["--batch", "--xml", "--binary-mode", "--skip-force", "--default-character-set=utf8mb4"]);
        let reply = run(tool.args(&self.options).args(more).stdin(input))?;
        if reply.succeeded() {
            return Ok(answers::parse(&reply.stdout));
        }
        // Newer clients also print the statement, which may hold a password.
        let said = reply.stderr.lines().find_map(|line| line.strip_prefix("ERROR ")?.split_once(": "));
        Err(Error::execution(match said {
            Some((head, message)) => format!("MySQL Error {}: {message}", head.split(' ').next().unwrap_or(head)),
            None => format!("{program} failed with status {}: {}", reply.status, reply.complaint()),
        }))
    }

    /// For our own statements that change nothing.
    pub fn rows(&self, statement: &str) -> Result<Vec<Map>> {
        let tables = self.run(format!("{PLAIN_MODE}{statement};").as_bytes(), &[], &|tool| Observer.consult(tool))?;
        let by_name = |row: Row| row.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Ok(tables.into_iter().flatten().map(by_name).collect())
    }

    /// The first value of each row.
    pub fn column(&self, statement: &str) -> Result<Vec<String>> {
        Ok(self.rows(statement)?.iter().filter_map(|row| Some(row.first()?.1.to_string())).collect())
    }

    pub fn version(&self) -> Result<String> {
        Ok(self.column("SELECT VERSION()")?.concat())
    }

    pub fn is_mariadb(&self) -> Result<bool> {
        Ok(self.version()?.contains("MariaDB"))
    }

    pub fn execute(&self, host: &Host, statement: &str) -> Result<Vec<Vec<Row>>> {
        self.run(format!("{PLAIN_MODE}{statement};").as_bytes(), &[], &|tool| host.perform(tool))
    }

    /// A user's statement, which the server gets whole.
    pub fn query(&self, host: &Host, statement: &str) -> Result<Map> {
        let (started, statement) = (Instant::now(), statement.trim().trim_end_matches(';'));
        let input = format!("{statement}\n{DELIMITER}\nSELECT ROW_COUNT(){DELIMITER}\n");
        let flags = [&format!("--delimiter={DELIMITER}"), "--comments"];
        let mut tables = self.run(input.as_bytes(), &flags, &|tool| host.perform(tool))?;
        let count = tables.pop().and_then(|table| table.first()?.first()?.1.as_str()?.parse::<i64>().ok());
        // A statement that returns a table counts -1.
        Ok(match count {
            Some(count @ 0..) if tables.is_empty() => timed(started).with("rows affected", count.into()),
            _ => with_table(timed(started), tables.pop().unwrap_or_default()),
        })
    }

    /// A file of statements, which may have `DELIMITER` lines. The first failure ends it.
    pub fn script(&self, host: &Host, script: &[u8]) -> Result<Map> {
        let (started, script) = (Instant::now(), script.strip_prefix(b"\xef\xbb\xbf").unwrap_or(script));
        let last = self.run(script, &[], &|tool| host.perform(tool))?.pop();
        Ok(last.into_iter().fold(timed(started), with_table))
    }
}

fn timed(started: Instant) -> Map {
    let seconds = started.elapsed().as_secs_f64();
    let human = if seconds < 0.2 { format!("{:.1}ms", seconds * 1000.0) } else { format!("{seconds:.2}s") };
    map! { "query time" => map! { "human" => human, "raw" => format!("{seconds:.5}") } }
}

fn with_table(report: Map, rows: Vec<Row>) -> Map {
    let columns = rows.first().into_iter().flatten().map(|(name, _)| name).collect();
    let report = report.with("rows returned", rows.len().into()).with("columns", columns);
    report.with("results", rows.into_iter().map(|row| row.into_iter().map(|(_, it)| it).collect::<Value>()).collect())
}
