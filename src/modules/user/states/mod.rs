//! `user.present` and `user.absent`.

mod password;
mod present;

use super::functions::{find, group_names};
use crate::base::{Error, Map, Result};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::accounts::User;

states! {
    /// Make sure that a user does not exist.
    ///
    /// Example:
    ///
    ///     olduser:
    ///       user.absent:
    ///         - purge: True
    struct Absent as "user.absent", Reads {
        /// The user's name.
        name: String,
        /// Remove their home too.
        purge: bool = false,
        /// Do so even if they are logged in.
        force: bool = false,
        /// Look only at /etc/passwd.
        local: bool = false,
    }
}

impl State for Absent {
    type Plan = User;

    fn check(&self, probe: &Probe) -> Result<Check<User>> {
        let name = &self.name;
        Ok(match find(probe.host(), name, self.local) {
            Some(user) => Check::Change(user, Outcome::pending(format!("User {name} set for removal"), Map::new())),
            None => Check::Satisfied(format!("User {name} is not present")),
        })
    }

    fn apply(&self, user: User, cx: &Ctx, changes: &mut Map) -> Result<String> {
        let (host, name) = (cx.host(), &self.name);
        let groups = group_names(host, &user);
        let removed = host.accounts(self.local).remove_user(name, self.purge, self.force);
        let is_gone = find(host, name, self.local).is_none();
        if is_gone {
            let gone = groups.iter().filter(|group| host.group(group).is_none()).map(|group| format!("{group} group"));
            changes.extend(gone.chain([name.clone()]).map(|what| (what.into(), "removed".into())));
        }
        let cause = match removed {
            Ok(()) if is_gone => return Ok(format!("Removed user {name}")),
            Ok(()) => "a directory service has it too".into(),
            Err(cause) => cause.to_string(),
        };
        Err(Error::execution(format!("Failed to remove user {name}\n{cause}")))
    }
}
