//! Databases.

use super::{Server, identifier, literal};
use crate::base::{Error, Map, Result};
use crate::engine::args;
use crate::host::Host;
use crate::modules::common::Given;

const SERVERS_OWN: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];

args! {
    pub struct Database {
        /// The database.
        pub name: String,
        /// Its character set.
        pub character_set: Given<String> = None,
        /// Its collation.
        pub collate: Given<String> = None,
    }
}

/// Servers spell `utf8` as `utf8mb3`.
pub fn is_same_name(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.to_lowercase().replace("utf8mb3", "utf8"));
    one == other
}

impl Database {
    /// `verb` is `CREATE` or `ALTER`.
    pub fn define(&self, server: &Server, host: &Host, verb: &str) -> Result<()> {
        let clauses = [("CHARACTER SET", &self.character_set.0), ("COLLATE", &self.collate.0)];
        let clauses =
            clauses.map(|(clause, it)| it.as_ref().map(|it| format!(" {clause} {}", literal(it))).unwrap_or_default());
        server.execute(host, &format!("{verb} DATABASE {}{}", identifier(&self.name)?, clauses.concat())).map(drop)
    }
}

impl Server {
    /// Its `character_set` and `collate`.
    pub fn database(&self, name: &str) -> Result<Option<Map>> {
        let mut rows = self.rows(&format!(
            "SELECT DEFAULT_CHARACTER_SET_NAME AS character_set, DEFAULT_COLLATION_NAME AS `collate` \
             FROM INFORMATION_SCHEMA.SCHEMATA WHERE SCHEMA_NAME = {}",
            literal(name)
        ))?;
        Ok(rows.pop())
    }

    pub fn drop_database(&self, host: &Host, name: &str) -> Result<()> {
        if SERVERS_OWN.contains(&&*name.to_lowercase()) {
            return Err(Error::execution(format!("{name} is the server's own database")));
        }
        self.execute(host, &format!("DROP DATABASE {}", identifier(name)?)).map(drop)
    }
}
