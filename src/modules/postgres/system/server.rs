//! psql. Statements go to its standard input and the password into its environment, so neither is in a process list.

use std::time::Duration;

use crate::base::{Error, Map, Result, Value};
use crate::engine::{Probe, args};
use crate::host::{Host, Observer, Tool};
use crate::modules::common::{Given, option};

/// Fields end with a NUL, which no value can hold.
const BETWEEN_ROWS: &str = "\u{1e}row\u{1e}";

args! {
    pub struct Login {
        /// The role to connect as. This and the next three are by default the settings `postgres.user` and so on.
        pub user: Given<String> = None,
        /// The server's name, or the folder of its socket.
        pub host: Given<String> = None,
        /// Its port.
        pub port: Given<String> = None,
        /// The database to connect to.
        pub maintenance_db: Given<String> = None,
        /// The role's password; by default the setting `postgres.pass`.
        pub password: Given<String> = None,
    }
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// It means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Each column's text, as psql prints it. A null is empty.
pub struct Row(pub Map);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn is(&self, column: &str) -> bool {
        self.text(column) == "t"
    }
}

fn rows(printed: &str) -> Vec<Row> {
    let mut lines = printed.strip_suffix('\n').unwrap_or(printed).split(BETWEEN_ROWS);
    let columns = lines.next().unwrap_or_default().split('\0').map(Value::from);
    lines.map(|line| Row(columns.clone().zip(line.split('\0').map(Value::from)).collect())).collect()
}

/// One of PostgreSQL's programs, from `postgres.bins_dir` if that has it.
pub fn program(probe: &Probe, name: &str) -> Result<Tool> {
    let own = option(probe, "postgres.bins_dir")?.as_str().map(|folder| format!("{folder}/{name}"));
    Ok(Tool::new(own.filter(|path| Observer.which(path).is_some()).unwrap_or(name.into())))
}

/// In `/`, since the user may not be let into natron's own folder.
pub fn as_user(tool: Tool, name: &str) -> Result<Tool> {
    Ok(tool.run_by(name)?.with(|command| command.cwd = Some("/".into())))
}

#[derive(Clone)]
pub struct Server(Tool);

impl Server {
    /// Without `runas`, a local server is reached as the system's user `postgres`.
    pub fn new(probe: &Probe, login: &Login, runas: Option<&str>) -> Result<Self> {
        let or_setting = |given: &Given<String>, key: &str| -> Result<_> {
            let setting = || Ok(Some(option(probe, key)?).filter(Value::is_truthy).map(|it| it.to_string()));
            given.0.clone().map_or_else(setting, |given| Ok(Some(given)))
        };
        let host = or_setting(&login.host, "postgres.host")?;
        let runas = runas.or(host.as_ref().is_none_or(|host| host.starts_with('/')).then_some("postgres"));
        let variables = [
            ("PGHOST", host),
            ("PGPORT", or_setting(&login.port, "postgres.port")?),
            ("PGUSER", or_setting(&login.user, "postgres.user")?),
            // Unlike `--dbname`, this is never taken for a connection string.
            ("PGDATABASE", or_setting(&login.maintenance_db, "postgres.maintenance_db")?.or(Some("postgres".into()))),
            ("PGPASSWORD", or_setting(&login.password, "postgres.pass")?),
            ("PGCLIENTENCODING", Some("UTF8".into())),
        ];
        let timeout = option(probe, "postgres.timeout")?.as_int().filter(|seconds| *seconds > 0);
        let psql = program(probe, "psql")?
            .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--field-separator-zero"])
            .args(["--record-separator", BETWEEN_ROWS, "--pset=footer=off", "--set=ON_ERROR_STOP=1"])
            .args(["--set=VERBOSITY=terse"])
            .with(|command| {
                command.timeout = timeout.map(Duration::from_secs);
                command.env.retain(|name, _| !name.as_encoded_bytes().starts_with(b"PG"));
                command.env.extend(variables.into_iter().filter_map(|(name, it)| Some((name.into(), it?.into()))));
            });
        runas.map_or(Ok(psql.clone()), |name| as_user(psql, name)).map(Self)
    }

    fn psql(&self, sql: &str) -> Result<Tool> {
        if sql.contains('\0') {
            return Err(Error::invocation("PostgreSQL takes no text with a NUL in it"));
        }
        Ok(self.0.clone().stdin(format!("{sql}\n;")))
    }

    pub fn query(&self, sql: &str) -> Result<Vec<Row>> {
        Ok(rows(&Observer.consult(self.psql(&format!("BEGIN READ ONLY; {sql}"))?)?.checked()?))
    }

    /// The rows of `sql` whose column `name` is so, or with no name all.
    pub fn named(&self, sql: &str, name: Option<&str>) -> Result<Vec<Row>> {
        let only = name.map(|name| format!(" WHERE name = {}", literal(name))).unwrap_or_default();
        self.query(&format!("SELECT * FROM ({sql}) AS everything{only}"))
    }

    pub fn find(&self, sql: &str, name: &str) -> Result<Option<Row>> {
        Ok(self.named(sql, Some(name))?.pop())
    }

    /// Each statement is a transaction of its own, and the first failure ends them.
    pub fn execute(&self, host: &Host, sql: &str) -> Result<Vec<Row>> {
        Ok(rows(&host.perform(self.psql(sql)?)?.checked()?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_fields_come_back(fields in prop::collection::vec(("[^\0\u{1e}]*", "[^\0\u{1e}]*"), 0..4)) {
            let printed: String = fields.iter().map(|(a, b)| format!("{BETWEEN_ROWS}{a}\0{b}")).collect();
            let read = rows(&format!("a\0b{printed}\n"));
            prop_assert_eq!(read.iter().map(|row| (row.text("a").into(), row.text("b").into())).collect::<Vec<_>>(), fields);
        }
    }
}
