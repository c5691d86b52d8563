//! `postgres_extension.*` and `postgres_language.*`

use super::sql::{Connection, Managed, Verdict, managed};
use crate::base::Result;
use crate::engine::{Ignored, Probe, Unsupported, states};
use crate::modules::common::{Given, Toggle};
use crate::modules::postgres::functions::Access;
use crate::modules::postgres::system::databases::{EXTENSIONS, LANGUAGES, clause};
use crate::modules::postgres::system::{Server, identifier, literal};

states! {
    /// Have an extension in `maintenance_db`.
    struct ExtensionPresent as "postgres_extension.present", Reads {
        /// Its name.
        name: String,
        _if_not_exists: Ignored = None,
        /// The schema of its objects.
        schema: Given<String> = None,
        /// The version to install, or to update an older one to.
        ext_version: Given<String> = None,
        _from_version: Unsupported = None,
        connection: Connection,
    }

    /// Have no such extension in `maintenance_db`.
    struct ExtensionAbsent as "postgres_extension.absent", Reads {
        /// Its name.
        name: String,
        _if_exists: Ignored = None,
        /// Fail if anything depends on it, whatever `cascade` says.
        restrict: Toggle = None,
        /// Also remove what depends on it, such as a table's columns.
        cascade: Toggle = None,
        connection: Connection,
    }

    /// Have a procedural language.
    struct LanguagePresent as "postgres_language.present", Reads {
        /// Its name.
        name: String,
        /// The database.
        maintenance_db: String,
        access: Access,
    }

    /// Have no such procedural language.
    struct LanguageAbsent as "postgres_language.absent", Reads { language: LanguagePresent }
}

managed!(ExtensionPresent, ExtensionAbsent, LanguagePresent, LanguageAbsent);

fn is_older(held: &str, wanted: &str) -> bool {
    let numbers =
        |version: &str| -> Vec<u64> { version.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect() };
    numbers(held) < numbers(wanted)
}

impl Managed for ExtensionPresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let (name, quoted) = (&self.name, identifier(&self.name));
        let (sql, verb, past) = if let Some(old) = server.find(EXTENSIONS, name)? {
            let schema =
                self.schema.0.as_deref().filter(|it| old.is("extrelocatable") && *it != old.text("schema_name"));
            let version = self.ext_version.0.as_deref().filter(|it| is_older(old.text("extversion"), it));
            let actions = [
                schema.map(|it| format!("SET SCHEMA {}", identifier(it))),
                version.map(|it| format!("UPDATE TO {}", literal(it))),
            ];
            (
                actions.iter().flatten().map(|action| format!("ALTER EXTENSION {quoted} {action};")).collect(),
                "upgrade",
                "Upgraded",
            )
        } else {
            let clauses = clause("SCHEMA", &self.schema, identifier) + &clause("VERSION", &self.ext_version, literal);
            (format!("CREATE EXTENSION {quoted}{clauses}"), "install", "Installed")
        };
        if sql.is_empty() {
            return Ok(Verdict::Right(format!("Extension {name} is already present")));
        }
        let comments = [
            format!("Extension {name} is set to be {}", past.to_lowercase()),
            format!("The extension {name} has been {}", past.to_lowercase()),
            format!("Failed to {verb} extension {name}"),
        ];
        Ok(Verdict::change(sql, name, past, comments))
    }
}

impl Managed for ExtensionAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let (name, cascades) = (&self.name, self.cascade.0 == Some(true) && self.restrict.0 != Some(true));
        let sql = format!("DROP EXTENSION {} {}", identifier(name), if cascades { "CASCADE" } else { "RESTRICT" });
        Ok(Verdict::removal(server.find(EXTENSIONS, name)?.is_some(), sql, name, &format!("Extension {name}")))
    }
}

impl Managed for LanguagePresent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.access.server(probe, Some(&self.maintenance_db))
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let name = &self.name;
        if server.find(LANGUAGES, name)?.is_some() {
            return Ok(Verdict::Right(format!("Language {name} is already installed")));
        }
        let comments = [
            format!("Language {name} is set to be installed"),
            format!("Language {name} has been installed"),
            format!("Failed to install language {name}"),
        ];
        Ok(Verdict::change(format!("CREATE EXTENSION {}", identifier(name)), name, "Present", comments))
    }
}

impl Managed for LanguageAbsent {
    fn server(&self, probe: &Probe) -> Result<Server> {
        self.language.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let name = &self.language.name;
        if server.find(LANGUAGES, name)?.is_none() {
            return Ok(Verdict::Right(format!("Language {name} is not present so it cannot be removed")));
        }
        let kind = if server.find(EXTENSIONS, name)?.is_some() { "EXTENSION" } else { "LANGUAGE" };
        Ok(Verdict::removal(true, format!("DROP {kind} {}", identifier(name)), name, &format!("Language {name}")))
    }
}
