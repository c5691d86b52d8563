//! Services, as the undo journal has them. A subject's name is the service's.

use super::{Action, Boot, Listing, Service};
use crate::base::{Map, Result, Value};
use crate::host::journal::Subject;
use crate::host::{Host, Observer};

pub const RUNNING: &str = "service";
pub const ENABLED: &str = "enabled";
/// The rows of this table tell which services came with a package.
pub const DEFINED: &str = "service definition";
/// A mark, whose state has the service and the verb.
pub const RESTART: &str = "restart";

pub fn is_running(host: &Observer, name: &str) -> Result<Value> {
    host.service(name).status(host, None).map(|status| (status.is_running || status.is_starting).into())
}

/// Null if it has no switch.
pub fn is_enabled(host: &Observer, name: &str) -> Result<Value> {
    let boot = host.service(name).manager.boot(host, name)?;
    Ok((boot != Boot::Fixed).then_some(boot == Boot::Enabled).into())
}

pub fn restore_enabled(host: &Host, name: &str, state: &Value) -> Result<()> {
    host.service(name).set_enabled(host, state.is_truthy()).map(drop)
}

pub fn defined(host: &Observer) -> Result<Map> {
    Ok(host.service_manager().list(host, Listing::All)?.into_iter().map(|name| (name.into(), true.into())).collect())
}

impl Service<'_> {
    pub(super) fn noting_action(
        self,
        host: &Host,
        action: Action,
        work: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        // One that was stopped and started again has read its new configuration too.
        if action != Action::Stop {
            let verb = if action == Action::Start { Action::Restart } else { action }.verb();
            host.mark(RESTART, &format!("{} {verb}", self.name), vec![self.name, verb].into())?;
        }
        host.noting(Subject::new(RUNNING, self.name), is_running, work)
    }

    pub(super) fn noting_switch(self, host: &Host, work: impl FnOnce() -> Result<()>) -> Result<()> {
        host.noting(Subject::new(ENABLED, self.name), is_enabled, work)
    }
}
