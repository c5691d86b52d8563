//! `mysql_database.*`, `mysql_grants.*`, `mysql_query.*` and `mysql_user.*`

mod database;
mod grants;
mod query;
mod user;

use crate::base::{ErrorKind, Map, Result};
use crate::engine::{Check, Outcome};
use crate::modules::common::not_yet_known;

/// An earlier state may yet install or start the server.
fn once_reachable<Plan>(check: impl FnOnce() -> Result<Check<Plan>>) -> Result<Check<Plan>> {
    check().or_else(|error| if error.kind == ErrorKind::Execution { Ok(not_yet_known(&error)) } else { Err(error) })
}

fn pending<Plan>(plan: Plan, comment: String) -> Check<Plan> {
    Check::Change(plan, Outcome::pending(comment, Map::new()))
}
