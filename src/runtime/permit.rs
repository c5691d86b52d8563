//! The only source of a [`Host`]. No function or state can make one, so none gets round its job's limits.

use crate::engine::Identity;
use crate::host::Host;
use crate::value::Value;

/// What [`Host::new`] asks for. Its field is private, so it is made in this file alone.
pub struct Permit(());

pub(super) fn job_host(Identity { opts, .. }: &Identity) -> Host {
    Host::new(Permit(()), opts.get("max_output").and_then(Value::as_int), opts.contains_key(Identity::READ_ONLY))
}

pub(super) fn read_only_host() -> Host {
    Host::new(Permit(()), None, true)
}

/// For a program's own work outside any job, such as the installer's.
pub fn own_host() -> Host {
    Host::new(Permit(()), None, false)
}
