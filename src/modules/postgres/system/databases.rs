//! Databases, and the schemas, extensions, languages and tablespaces that they have.

use super::{identifier, literal};
use crate::engine::args;
use crate::modules::common::Given;

pub const DATABASES: &str = r#"SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner",
    pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate", datctype AS "Ctype",
    datacl AS "Access privileges", spcname AS "Tablespace"
    FROM pg_database JOIN pg_tablespace ON pg_tablespace.oid = dattablespace"#;
pub const SCHEMAS: &str = "SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace";
pub const LANGUAGES: &str = "SELECT lanname AS name FROM pg_language";
pub const TABLESPACES: &str = r#"SELECT spcname AS name, pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL",
    spcoptions AS "Opts", pg_tablespace_location(oid) AS "Location" FROM pg_tablespace"#;
pub const EXTENSIONS: &str = "SELECT extname AS name, pg_extension.*, nspname AS schema_name \
    FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace";
pub const AVAILABLE_EXTENSIONS: &str = "SELECT * FROM pg_available_extensions()";

args! {
    pub struct Properties {
        /// Where it is stored.
        pub tablespace: Given<String> = None,
        /// Its character set. This and the two locales cannot be changed later.
        pub encoding: Given<String> = None,
        /// The locale for sorting.
        pub lc_collate: Given<String> = None,
        /// The locale for classes of characters.
        pub lc_ctype: Given<String> = None,
        /// The role that owns it.
        pub owner: Given<String> = None,
        /// The database to copy when it is made.
        pub template: Given<String> = None,
    }
}

/// ` KEYWORD value`, if there is a value.
pub fn clause(keyword: &str, value: &Given<String>, quote: fn(&str) -> String) -> String {
    value.0.as_ref().map(|value| format!(" {keyword} {}", quote(value))).unwrap_or_default()
}

impl Properties {
    pub fn creation(&self, name: &str) -> String {
        let clauses = [
            clause("TABLESPACE", &self.tablespace, identifier),
            clause("OWNER", &self.owner, identifier),
            clause("TEMPLATE", &self.template, identifier),
            clause("ENCODING", &self.encoding, literal),
            clause("LC_COLLATE", &self.lc_collate, literal),
            clause("LC_CTYPE", &self.lc_ctype, literal),
        ];
        format!("CREATE DATABASE {}{}", identifier(name), clauses.concat())
    }
}

pub fn alteration(name: &str, owner: Option<&str>, tablespace: Option<&str>) -> String {
    let alter = |(action, value): (_, Option<_>)| {
        Some(format!("ALTER DATABASE {} {action} {};", identifier(name), identifier(value?)))
    };
    [("OWNER TO", owner), ("SET TABLESPACE", tablespace)].into_iter().filter_map(alter).collect()
}

/// It ends the database's sessions first.
pub fn removal(name: &str) -> String {
    let sessions = format!("pg_stat_activity WHERE datname = {} AND pid <> pg_backend_pid()", literal(name));
    format!("SELECT pg_terminate_backend(pid) FROM {sessions}; DROP DATABASE {}", identifier(name))
}

pub fn schema_creation(name: &str, owner: &Given<String>) -> String {
    format!("CREATE SCHEMA {}{}", identifier(name), clause("AUTHORIZATION", owner, identifier))
}
