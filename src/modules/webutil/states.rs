//! `webutil.*` states.

use super::system::Entry;
use crate::base::{Error, Map, Result, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, states};
use crate::host::Reply;

states! {
    /// Have a user in an htpasswd file.
    struct Exists as "webutil.user_exists", Reads {
        /// The user.
        name: String,
        /// The password.
        password: String,
        /// The file.
        htpasswd_file: String,
        /// htpasswd's letter for a hash, such as `B`.
        options: String = "",
        /// Set the password on every run.
        force: bool = false,
        /// Who runs htpasswd.
        runas: Option<String> = None,
        /// Set the password if it is another.
        update: bool = false,
    }

    /// Have no such user there.
    struct Absent as "webutil.user_absent", Reads {
        /// The user.
        name: String,
        /// The file.
        htpasswd_file: String,
        /// Who runs htpasswd.
        runas: Option<String> = None,
    }
}

fn pending(name: &str, what: &str) -> Check<()> {
    Check::Change(
        (),
        Outcome::pending(format!("User '{name}' is set to be {what} htpasswd file"), map! { name => true }),
    )
}

fn conclude(reply: Reply, name: &str, changes: &mut Map) -> Result<String> {
    if !reply.succeeded() {
        return Err(Error::execution(reply.complaint()));
    }
    *changes = map! { name => true };
    Ok(reply.complaint().into())
}

impl Exists {
    fn entry(&self) -> Entry<'_> {
        Entry { file: &self.htpasswd_file, user: &self.name, runas: self.runas.as_deref() }
    }
}

impl State for Exists {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        let is_right = !self.force
            && if self.update { self.entry().has_password(&self.password)? } else { self.entry().exists()? };
        Ok(if is_right { Check::Satisfied("User already known".into()) } else { pending(&self.name, "added to") })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        conclude(self.entry().set(cx.host(), &self.password, &self.options)?, &self.name, changes)
    }
}

impl Absent {
    fn entry(&self) -> Entry<'_> {
        Entry { file: &self.htpasswd_file, user: &self.name, runas: self.runas.as_deref() }
    }
}

impl State for Absent {
    type Plan = ();

    fn check(&self, _: &Probe) -> Result<Check<()>> {
        Ok(if self.entry().exists()? {
            pending(&self.name, "removed from")
        } else {
            Check::Satisfied("User already not in file".into())
        })
    }

    fn apply(&self, (): (), cx: &Ctx, changes: &mut Map) -> Result<String> {
        conclude(self.entry().remove(cx.host())?, &self.name, changes)
    }
}
