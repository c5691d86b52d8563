//! What the states share that ask a server, and then send it statements.

use crate::base::{Error, ErrorKind, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, args};
use crate::modules::common::Given;
use crate::modules::postgres::functions::Access;
use crate::modules::postgres::system::Server;

args! {
    pub struct Connection {
        /// The database to connect to; by default the setting `postgres.maintenance_db`, or `postgres`.
        maintenance_db: Given<String> = None,
        access: Access,
    }
}

impl Connection {
    pub fn server(&self, probe: &Probe) -> Result<Server> {
        self.access.server(probe, self.maintenance_db.0.as_deref())
    }
}

pub struct Work {
    pub sql: String,
    /// The comments of a dry run, a run and a failure.
    pub comments: [String; 3],
    pub changes: Map,
    pub previews_changes: bool,
}

pub enum Verdict {
    Right(String),
    /// No statement can set it right.
    Wrong(String),
    Change(Work),
}

impl Verdict {
    pub fn change(sql: String, name: &str, change: impl Into<Value>, comments: [String; 3]) -> Self {
        Self::Change(Work { sql, comments, changes: map! { name => change.into() }, previews_changes: false })
    }

    /// `label` is such as `Database shop`.
    pub fn removal(exists: bool, sql: String, name: &str, label: &str) -> Self {
        if !exists {
            return Self::Right(format!("{label} is not present, so it cannot be removed"));
        }
        let comments = ["is set to be removed", "has been removed", "failed to be removed"];
        Self::change(sql, name, "Absent", comments.map(|end| format!("{label} {end}")))
    }
}

pub trait Managed {
    /// Whether its statement may succeed without effect, as a grant does that the role may not make.
    const IS_ASKED_AGAIN: bool = false;

    fn server(&self, probe: &Probe) -> Result<Server>;

    fn compare(&self, server: &Server) -> Result<Verdict>;

    fn further_keys(&self) -> Map {
        Map::new()
    }
}

/// A server or a database that is not there may yet come from an earlier state.
pub fn check(state: &impl Managed, probe: &Probe) -> Result<Check<(Server, Work)>> {
    match state.server(probe).and_then(|server| Ok((state.compare(&server)?, server))) {
        Ok((Verdict::Right(comment), _)) => Ok(Check::Satisfied(comment)),
        Ok((Verdict::Wrong(comment), _)) => Err(Error::execution(comment)),
        Ok((Verdict::Change(work), server)) => {
            let changes = if work.previews_changes { work.changes.clone() } else { Map::new() };
            let preview = Outcome::pending(&work.comments[0], changes);
            Ok(Check::Change((server, work), preview))
        }
        Err(error) if error.kind == ErrorKind::Execution => Ok(crate::modules::common::not_yet_known(&error)),
        Err(error) => Err(error),
    }
}

pub fn apply<M: Managed>(state: &M, (server, work): (Server, Work), cx: &Ctx, changes: &mut Map) -> Result<String> {
    let [_, done, failed] = work.comments;
    server.execute(cx.host(), &work.sql).map_err(|error| error.at(&failed))?;
    if M::IS_ASKED_AGAIN && !matches!(state.compare(&server)?, Verdict::Right(_)) {
        return Err(Error::execution(format!("{failed}: the server took the statement, but it had no effect")));
    }
    *changes = work.changes;
    Ok(done)
}

/// Makes a state of each that is [`Managed`].
macro_rules! managed {
    ($($state:ty),*) => {$(
        impl $crate::engine::State for $state {
            type Plan = ($crate::modules::postgres::system::Server, super::sql::Work);

            fn check(&self, probe: &Probe) -> Result<$crate::engine::Check<Self::Plan>> {
                super::sql::check(self, probe)
            }

            fn apply(&self, plan: Self::Plan, cx: &$crate::engine::Ctx, changes: &mut $crate::base::Map) -> Result<String> {
                super::sql::apply(self, plan, cx, changes)
            }

            fn extra_keys(&self) -> $crate::base::Map {
                self.further_keys()
            }
        }
    )*};
}
pub(super) use managed;
