//! `mysql_database.*`

use super::{once_reachable, pending};
use crate::base::{Map, Result, map};
use crate::engine::{Check, Ctx, Probe, State, states};
use crate::modules::mysql::system::databases::{Database, is_same_name};
use crate::modules::mysql::system::{Connection, Server};

states! {
    /// Have a database.
    struct Present as "mysql_database.present", Reads { database: Database, connection: Connection }

    /// Have no such database, nor its data.
    struct Absent as "mysql_database.absent", Reads {
        /// The database.
        name: String,
        connection: Connection,
    }
}

impl Present {
    fn differences(&self, now: &Map) -> Vec<String> {
        let wanted = [("character_set", &self.database.character_set.0), ("collate", &self.database.collate.0)];
        let difference = |(key, wanted): (&str, &Option<String>)| {
            let (wanted, now) = (wanted.as_ref()?, now.get(key)?.to_string());
            (!is_same_name(wanted, &now))
                .then(|| format!("Database {} {wanted} != {now} needs to be updated", key.replace('_', " ")))
        };
        wanted.into_iter().filter_map(difference).collect()
    }
}

impl State for Present {
    type Plan = (Server, Option<Map>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (server, name) = (self.connection.server(probe)?, &self.database.name);
        once_reachable(|| {
            let now = server.database(name)?;
            let comment = match now.as_ref().map(|now| self.differences(now).join("\n")) {
                None => format!("Database {name} is not present and needs to be created"),
                Some(found) if found.is_empty() => {
                    return Ok(Check::Satisfied(format!("Database {name} is already present")));
                }
                Some(found) => found,
            };
            Ok(pending((server, now), comment))
        })
    }

    fn apply(&self, (server, before): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let name = &self.database.name;
        let Some(before) = before else {
            let made = self.database.define(&server, cx.host(), "CREATE");
            made.map_err(|error| error.reworded(|why| format!("Failed to create database {name} ({why})")))?;
            *changes = map! { name => "Present" };
            return Ok(format!("The database {name} has been created"));
        };
        self.database.define(&server, cx.host(), "ALTER")?;
        for (key, now) in server.database(name)?.unwrap_or_default() {
            let before = before.get(&key).cloned().unwrap_or_default();
            changes.extend((before != now).then(|| (key, map! { "before" => before, "now" => now }.into())));
        }
        Ok(self.differences(&before).join("\n"))
    }
}

impl State for Absent {
    type Plan = Server;

    fn check(&self, probe: &Probe) -> Result<Check<Server>> {
        let (server, name) = (self.connection.server(probe)?, &self.name);
        once_reachable(|| {
            Ok(match server.database(name)? {
                Some(_) => pending(server, format!("Database {name} is present and needs to be removed")),
                None => Check::Satisfied(format!("Database {name} is not present, so it cannot be removed")),
            })
        })
    }

    fn apply(&self, server: Server, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (name, dropped) = (&self.name, server.drop_database(cx.host(), &self.name));
        dropped.map_err(|error| error.reworded(|why| format!("Unable to remove database {name} ({why})")))?;
        *changes = map! { name => "Absent" };
        Ok(format!("Database {name} has been removed"))
    }
}
