//! `postgres_database.*`, `postgres_schema.*` and `postgres_tablespace.*`

use super::sql::{Connection, Managed, Verdict, managed};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Probe, states};
use crate::modules::common::Given;
use crate::modules::postgres::functions::Access;
use crate::modules::postgres::system::databases::{self, DATABASES, Properties, SCHEMAS, TABLESPACES, clause};
use crate::modules::postgres::system::{Server, identifier, literal};

states! {
    /// Have a database.
    struct DatabasePresent as "postgres_database.present", Reads {
        /// Its name.
        name: String,
        properties: Properties,
        /// natron cannot give a database's objects a new owner, so with this a change of owner fails.
        owner_recurse: bool = false,
        connection: Connection,
    }

    /// Have no such database. Its sessions are ended.
    struct DatabaseAbsent as "postgres_database.absent", Reads {
        /// Its name.
        name: String,
        connection: Connection,
    }

    /// Have a schema.
    struct SchemaPresent as "postgres_schema.present", Reads {
        schema: SchemaAbsent,
        /// The role that owns a new one.
        owner: Given<String> = None,
    }

    /// Have no such schema. One that is not empty fails.
    struct SchemaAbsent as "postgres_schema.absent", Reads {
        /// The database.
        dbname: String,
        /// The schema.
        name: String,
        access: Access,
    }

    /// Have a tablespace.
    struct TablespacePresent as "postgres_tablespace.present", Reads {
        /// Its name.
        name: String,
        /// Its folder, which the server's user must own.
        directory: String,
        /// Such as `seq_page_cost`. Others stay.
        options: Option<Map> = None,
        /// The role that owns it.
        owner: Given<String> = None,
        connection: Connection,
    }

    /// Have no such tablespace. One that is in use fails.
    struct TablespaceAbsent as "postgres_tablespace.absent", Reads {
        /// Its name.
        name: String,
        connection: Connection,
    }
}

managed!(DatabasePresent, DatabaseAbsent, SchemaPresent, SchemaAbsent, TablespacePresent, TablespaceAbsent);

fn creation(sql: String, noun: &str, name: &str) -> Verdict {
    let small = noun.to_lowercase();
    let comments = [
        format!("{noun} {name} is set to be created"),
        format!("The {small} {name} has been created"),
        format!("Failed to create {small} {name}"),
    ];
    Verdict::change(sql, name, "Present", comments)
}

impl Managed for DatabasePresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let (name, Properties { tablespace, encoding, lc_collate, lc_ctype, owner, .. }) =
            (&self.name, &self.properties);
        let Some(old) = server.find(DATABASES, name)? else {
            return Ok(creation(self.properties.creation(name), "Database", name));
        };
        // `UTF-8` is `UTF8`, and `en_US.UTF-8` is `en_US.utf8`.
        let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
        let fixed = [(encoding, "Encoding"), (lc_collate, "Collate"), (lc_ctype, "Ctype")];
        if fixed.iter().any(|(wanted, column)| wanted.0.as_ref().is_some_and(|it| plain(it) != plain(old.text(column))))
        {
            return Ok(Verdict::Wrong(format!(
                "Database {name} has wrong parameters which couldn't be changed on fly."
            )));
        }
        let [owner, tablespace] = [(owner, "Owner"), (tablespace, "Tablespace")]
            .map(|(wanted, column)| wanted.0.as_deref().filter(|it| *it != old.text(column)));
        if owner.is_some() && self.owner_recurse {
            return Err(Error::unsupported("`owner_recurse` is not supported")
                .hint("use REASSIGN OWNED, through postgres.psql_query"));
        }
        if owner.or(tablespace).is_none() {
            return Ok(Verdict::Right(format!("Database {name} is already present")));
        }
        let comments = [
            format!("Database {name} exists, but parameters need to be changed"),
            format!("Parameters for database {name} have been changed"),
            format!("Failed to change parameters for database {name}"),
        ];
        Ok(Verdict::change(databases::alteration(name, owner, tablespace), name, "Parameters changed", comments))
    }
}

impl Managed for DatabaseAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let (name, exists) = (&self.name, server.find(DATABASES, &self.name)?.is_some());
        Ok(Verdict::removal(exists, databases::removal(name), name, &format!("Database {name}")))
    }
}

impl Managed for SchemaPresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.schema.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let SchemaAbsent { dbname, name, .. } = &self.schema;
        if server.find(SCHEMAS, name)?.is_some() {
            return Ok(Verdict::Right(format!("Schema {name} already exists in database {dbname}")));
        }
        let comments = [
            format!("Schema {name} is set to be created in database {dbname}."),
            format!("Schema {name} has been created in database {dbname}"),
            format!("Failed to create schema {name} in database {dbname}"),
        ];
        Ok(Verdict::change(databases::schema_creation(name, &self.owner), name, "Present", comments))
    }

    fn further_keys(&self) -> Map {
        self.schema.further_keys()
    }
}

impl Managed for SchemaAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.access.server(probe, Some(&self.dbname))
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let Self { dbname, name, .. } = self;
        if server.find(SCHEMAS, name)?.is_none() {
            return Ok(Verdict::Right(format!(
                "Schema {name} is not present in database {dbname}, so it cannot be removed"
            )));
        }
        let comments = [
            format!("Schema {name} is set to be removed from database {dbname}"),
            format!("Schema {name} has been removed from database {dbname}"),
            format!("Schema {name} failed to be removed"),
        ];
        Ok(Verdict::change(format!("DROP SCHEMA {}", identifier(name)), name, "Absent", comments))
    }

    fn further_keys(&self) -> Map {
        map! { "dbname" => &self.dbname }
    }
}

impl Managed for TablespacePresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let (name, old) = (&self.name, server.find(TABLESPACES, &self.name)?);
        let held = old.as_ref().map_or("", |old| old.text("Opts").trim_matches(['{', '}']));
        let mut options = self.options.clone().unwrap_or_default();
        options.retain(|key, value| !held.split(',').any(|it| it == format!("{key}={value}")));
        let alter = format!("ALTER TABLESPACE {}", identifier(name));
        let set = |(key, value): (&crate::base::Value, &crate::base::Value)| {
            format!("; {alter} SET ({} = {})", identifier(&key.to_string()), literal(&value.to_string()))
        };
        let settings: String = options.iter().map(set).collect();
        let Some(old) = &old else {
            let (owner, location) = (clause("OWNER", &self.owner, identifier), literal(&self.directory));
            let sql = format!("CREATE TABLESPACE {}{owner} LOCATION {location}{settings}", identifier(name));
            return Ok(creation(sql, "Tablespace", name));
        };
        if old.text("Location") != self.directory.trim_end_matches('/') {
            let place = old.text("Location");
            return Ok(Verdict::Wrong(format!(
                "Tablespace {name} is in {place}, and cannot be moved without being made anew"
            )));
        }
        let owner = self.owner.0.as_deref().filter(|owner| *owner != old.text("Owner"));
        let mut changes: Map = owner.map(|owner| ("owner".into(), owner.into())).into_iter().collect();
        changes.extend((!options.is_empty()).then(|| ("options".into(), options.clone().into())));
        if changes.is_empty() {
            return Ok(Verdict::Right(format!("Tablespace {name} is already present")));
        }
        let sql = owner.map(|owner| format!("{alter} OWNER TO {}", identifier(owner))).unwrap_or_default() + &settings;
        let [planned, done] = if options.is_empty() { ["owner"; 2] } else { ["options", "opts"] };
        let comments = [
            format!("Tablespace {name} {planned} to be altered"),
            format!("Tablespace {name} {done} changed"),
            format!("Failed to alter tablespace {name}"),
        ];
        Ok(Verdict::change(sql, name, changes, comments))
    }
}

impl Managed for TablespaceAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let (name, exists) = (&self.name, server.find(TABLESPACES, &self.name)?.is_some());
        Ok(Verdict::removal(
            exists,
            format!("DROP TABLESPACE {}", identifier(name)),
            name,
            &format!("Tablespace {name}"),
        ))
    }
}
