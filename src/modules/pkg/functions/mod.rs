//! `pkg.*`: what is installed and on offer, and changing it. The states share the helpers here.

pub mod arguments;
pub mod change;
mod downloads;
pub mod groups;
pub mod hold;
mod query;

use super::system::{Manager, Packages};
use crate::base::{Error, Result, Value};
use crate::engine::{Ctx, FromArgument, Probe, Seconds};

fn grain(probe: &Probe, name: &str) -> Result<String> {
    Ok(probe.grain(name, ":")?.unwrap_or_default().to_string())
}

fn manager(probe: &Probe) -> Result<Manager> {
    Manager::of_family(&grain(probe, "os_family")?)
}

pub fn packages(probe: &Probe) -> Result<Packages> {
    let (manager, architecture) = (manager(probe)?, grain(probe, "osarch")?);
    let mut packages = Packages::new(manager, architecture, probe.run_data().cache());
    (packages.is_read_only, packages.show) = (probe.is_read_only(), probe.stream());
    if let Some(setting) = probe.opts().get("pkg_lock_timeout") {
        let seconds = Seconds::from_argument(setting.clone(), None);
        packages.time_limit = seconds.map_err(|reason| Error::config(format!("pkg_lock_timeout {reason}")))?.0;
    }
    Ok(packages)
}

/// Even one that fails counts as the run's refresh, as in Salt.
pub fn refresh(cx: &Ctx, packages: &Packages) -> Result<Value> {
    cx.withhold("a refresh of the package lists").map_err(|error| error.hint("add refresh=False"))?;
    cx.run_data.borrow_mut().package_lists_are_stale = false;
    packages.refresh(cx.host())
}

pub fn refresh_if(wanted: bool, cx: &Ctx, packages: &Packages) -> Result<()> {
    if wanted { refresh(cx, packages).map(drop) } else { Ok(()) }
}
