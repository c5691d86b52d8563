//! `mysql_grants.*`

use super::{once_reachable, pending};
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, OneOrMany, Probe, State, states};
use crate::modules::common::Given;
use crate::modules::mysql::system::grants::{Grant, requirement};
use crate::modules::mysql::system::{Connection, Server};

states! {
    /// Have an account hold privileges.
    struct Present as "mysql_grants.present", Reads {
        /// Any name for the state.
        name: String,
        grant: Grant,
        /// If some are missing, first take away all others in that place.
        revoke_first: bool = false,
        /// What its connections need: `SSL`, `X509`, `SUBJECT`, `ISSUER` or `CIPHER`.
        ssl_option: Given<OneOrMany<Map>> = None,
        connection: Connection,
    }

    /// Have an account hold none of these privileges.
    struct Absent as "mysql_grants.absent", Reads {
        /// Any name for the state.
        name: String,
        grant: Grant,
        connection: Connection,
    }
}

fn described(grant: &Grant, preposition: &str) -> String {
    format!("Grant {} on {} {preposition} {}", grant.grant, grant.database, grant.account())
}

impl Present {
    fn requirement(&self) -> Result<Option<(String, Map)>> {
        requirement(self.ssl_option.0.as_ref().map_or(&[], |options| &options.0))
    }
}

impl State for Present {
    type Plan = Server;

    fn check(&self, probe: &Probe) -> Result<Check<Server>> {
        self.grant.validate()?;
        let (server, requirement) = (self.connection.server(probe)?, self.requirement()?);
        once_reachable(|| {
            let is_met = requirement.map_or(Ok(true), |(_, columns)| self.grant.meets(&server, &columns))?;
            Ok(match is_met && self.grant.is_held(&server)? {
                true => Check::Satisfied(described(&self.grant, "to") + " is already present"),
                false => pending(server, format!("MySQL grant {} is set to be created", self.name)),
            })
        })
    }

    fn apply(&self, server: Server, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let grant = &self.grant;
        let add = || {
            let added = grant.add(&server, cx.host(), self.requirement()?.as_ref().map(|it| &*it.0));
            let statement = format!("GRANT {} ON {} TO {}", grant.grant, grant.database, grant.account());
            added.map_err(|error| error.reworded(|why| format!("Failed to execute: \"{statement}\" ({why})")))
        };
        // Nothing is taken away until the server has accepted the new grant.
        add()?;
        *changes = map! { &self.name => "Present" };
        if self.revoke_first {
            server.execute(cx.host(), &grant.revocations(&server, true)?.join(";"))?;
            add()?;
        }
        if !grant.is_held(&server)? {
            return Err(Error::execution(described(grant, "to") + " was accepted, but the server does not list it"));
        }
        Ok(described(grant, "to") + " has been added")
    }
}

impl State for Absent {
    type Plan = (Server, Vec<String>);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let server = self.grant.validate().and_then(|()| self.connection.server(probe))?;
        once_reachable(|| {
            let statements = self.grant.revocations(&server, false)?;
            Ok(match statements.is_empty() {
                true => Check::Satisfied(described(&self.grant, "to") + " is not present, so it cannot be revoked"),
                false => pending((server, statements), format!("MySQL grant {} is set to be revoked", self.name)),
            })
        })
    }

    fn apply(&self, (server, statements): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        server.execute(cx.host(), &statements.join(";"))?;
        *changes = map! { &self.name => "Absent" };
        Ok(described(&self.grant, "for") + " has been revoked")
    }
}
