//! `mysql_query.*`

use super::{once_reachable, pending};
use crate::base::job::Argument;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Probe, State, Url, states};
use crate::host::{Follow, Ownership};
use crate::modules::common::not_yet_known;
use crate::modules::mysql::system::{Connection, Server};

states! {
    struct Place {
        _name: Ignored,
        /// The database that it runs in.
        database: String,
    }

    struct Keeping {
        /// A file for the result, or `grain`.
        output: Option<String> = None,
        /// The grain's name.
        grain: Option<String> = None,
        /// A key within that grain.
        key: Option<String> = None,
        /// If false, run nothing once there is such a file or grain.
        overwrite: bool = true,
        /// Look for the database first.
        check_db_exists: bool = true,
        connection: Connection,
    }

    /// Run a statement.
    struct Run as "mysql_query.run", Reads {
        place: Place,
        /// The statement.
        query: String,
        keeping: Keeping,
    }

    /// Run a file of statements.
    struct RunFile as "mysql_query.run_file", Reads {
        place: Place,
        /// A local, `salt://` or http(s) file.
        query_file: String,
        keeping: Keeping,
    }
}

impl Keeping {
    fn grain_path(&self) -> Result<String> {
        let grain = self
            .grain
            .clone()
            .ok_or_else(|| Error::execution("Error: output type 'grain' needs the grain parameter\n"))?;
        Ok(self.key.iter().fold(grain, |grain, key| format!("{grain}:{key}")))
    }

    fn check(&self, probe: &Probe, Place { database, .. }: &Place) -> Result<Check<Server>> {
        let server = self.connection.server(probe)?;
        let kept = match self.output.as_deref() {
            None => None,
            Some("grain") => Some(("Grain", self.grain_path()?, probe.grain(&self.grain_path()?, ":")?.is_some())),
            Some(file) => Some(("File", file.into(), probe.host().is_file(file.as_ref()))),
        };
        once_reachable(|| {
            if self.check_db_exists && server.database(database)?.is_none() {
                return Err(Error::execution(format!("Database {database} is not present")));
            }
            let storing = match kept {
                Some((kind, place, true)) if !self.overwrite => {
                    return Ok(Check::Satisfied(format!("No execution needed. {kind} {place} already set")));
                }
                Some((kind, place, _)) => format!("storing result in {}: {place}", kind.to_lowercase()),
                None => "not storing result".into(),
            };
            Ok(pending(server.using(database), format!("Query would execute, {storing}")))
        })
    }

    fn keep(&self, cx: &Ctx, mut result: Map, changes: &mut Map) -> Result<String> {
        *changes = map! { "query" => "Executed" };
        let columns = result.get("columns").and_then(Value::as_list).unwrap_or_default();
        let by_name = |row: &Value| columns.iter().cloned().zip(row.as_list().unwrap_or_default().to_vec()).collect();
        let rows: Option<Vec<Map>> =
            result.get("results").and_then(Value::as_list).map(|rows| rows.iter().map(by_name).collect());
        result.extend(rows.clone().map(|rows| ("results".into(), rows.into())));
        let place = match (self.output.as_deref(), &self.grain) {
            (None, _) => return Ok(Value::from(result).to_string()),
            (Some("grain"), Some(grain)) => {
                let mut others = cx.grains.get(grain)?.and_then(|it| it.as_map().cloned()).unwrap_or_default();
                others.extend(self.key.iter().map(|key| (key.into(), result.clone().into())));
                let value = if self.key.is_some() { others } else { result.clone() };
                cx.call("grains.setval", vec![Argument::positional(grain), Argument::positional(value)])?;
                format!("grain: {}", self.grain_path()?)
            }
            (Some(file), _) => {
                let fields = rows.unwrap_or(vec![result.clone()]).into_iter().flatten();
                let text: String = fields.map(|(name, value)| format!("{name}:{value}\n")).collect();
                cx.host().write_file(file.as_ref(), Follow::Trusted, Ownership::default(), text.as_bytes())?;
                file.into()
            }
        };
        *changes = map! { "query" => format!("Executed. Output into {place}") };
        Ok(Value::from(result).to_string())
    }
}

impl State for Run {
    type Plan = Server;

    fn check(&self, probe: &Probe) -> Result<Check<Server>> {
        self.keeping.check(probe, &self.place)
    }

    fn apply(&self, server: Server, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.keeping.keep(cx, server.query(cx.host(), &self.query)?, changes)
    }
}

impl State for RunFile {
    type Plan = (Server, std::rc::Rc<[u8]>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        match probe.files().load(&Url::parse(&self.query_file, &probe.saltenv())?)? {
            Some(script) => Ok(self.keeping.check(probe, &self.place)?.map(|server| (server, script))),
            None => Ok(not_yet_known(&Error::execution(format!("File {} does not exist", self.query_file)))),
        }
    }

    fn apply(&self, (server, script): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        self.keeping.keep(cx, server.script(cx.host(), &script)?, changes)
    }

    fn sources(&self) -> Vec<String> {
        vec![self.query_file.clone()]
    }
}
