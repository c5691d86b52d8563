//! `postgres_privileges.*`

use super::sql::{Connection, Managed, Verdict, managed};
use crate::base::Result;
use crate::engine::{Probe, states};
use crate::modules::common::Toggle;
use crate::modules::postgres::system::Server;
use crate::modules::postgres::system::privileges::Grant;

states! {
    /// Have a role hold privileges on an object, or be a member of a group.
    struct Present as "postgres_privileges.present", Reads {
        privileges: Absent,
        /// Let it pass them on.
        grant_option: Toggle = None,
    }

    /// Have a role hold none of these privileges.
    struct Absent as "postgres_privileges.absent", Reads {
        grant: Grant,
        /// The schema of a table, sequence or function.
        prepend: String = "public",
        connection: Connection,
    }
}

managed!(Present, Absent);

impl Managed for Present {
    const IS_ASKED_AGAIN: bool = true;

    fn server(&self, probe: &Probe) -> Result<Server> {
        self.privileges.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let Absent { grant, prepend, .. } = &self.privileges;
        let Some(sql) = grant.granting(server, prepend, self.grant_option.0 == Some(true))? else {
            return Ok(Verdict::Right("The requested privilege(s) are already set".into()));
        };
        let (name, label) = (&grant.name, grant.label());
        let comments = [
            format!("The privilege(s): {label} are set to be granted to {name}"),
            format!("The privilege(s): {label} have been granted to {name}"),
            format!("Failed to grant privilege(s): {label} to {name}"),
        ];
        Ok(Verdict::change(sql, name, "Present", comments))
    }
}

impl Managed for Absent {
    const IS_ASKED_AGAIN: bool = true;

    fn server(&self, probe: &Probe) -> Result<Server> {
        self.connection.server(probe)
    }

    fn compare(&self, server: &Server) -> Result<Verdict> {
        let Some(sql) = self.grant.revoking(server, &self.prepend)? else {
            return Ok(Verdict::Right("The requested privilege(s) are not set so cannot be revoked".into()));
        };
        let (name, label) = (&self.grant.name, self.grant.label());
        let comments = [
            format!("The privilege(s): {label} are set to be revoked from {name}"),
            format!("The privilege(s): {label} have been revoked from {name}"),
            format!("Failed to revoke privilege(s): {label} from {name}"),
        ];
        Ok(Verdict::change(sql, name, "Absent", comments))
    }
}
