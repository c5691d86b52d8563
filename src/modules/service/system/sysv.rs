//! Plain init scripts, linked into runlevels by update-rc.d or chkconfig.

use super::{Action, Boot, Listing, Manager, Status, as_at_boot, list_scripts, script};
use crate::base::{Error, Result};
use crate::host::{Host, Observer, Tool};

/// Debian boots into runlevel 2 and Red Hat into 3; both tools switch the two together.
const RUNLEVELS: [&str; 4] = ["/etc/rcS.d", "/etc/rc2.d", "/etc/rc3.d", "/etc/rc.d/rc3.d"];

pub struct SysV;

impl SysV {
    /// Leaves no link at all, where disabling leaves some that stop the service.
    pub fn unlink(&self, host: &Host, name: &str) -> Result<()> {
        if host.which("update-rc.d").is_none() {
            return self.set_enabled(host, name, false);
        }
        host.perform(Tool::new("update-rc.d").args(["-f"]).operands([name, "remove"]))?.checked().map(drop)
    }
}

impl Manager for SysV {
    fn status(&self, host: &Observer, name: &str) -> Result<Status> {
        let Some(script) = script(host, name) else { return Ok(Status::default()) };
        let is_running = host.consult(as_at_boot(Tool::new(script).args(["status"])))?.succeeded();
        Ok(Status { exists: true, is_running, ..Status::default() })
    }

    fn boot(&self, host: &Observer, name: &str) -> Result<Boot> {
        let starts_it = |link: &String| link.starts_with('S') && link.get(3..) == Some(name);
        let is_linked = RUNLEVELS.iter().any(|folder| host.list(folder).iter().any(starts_it));
        Ok(if is_linked && script(host, name).is_some() { Boot::Enabled } else { Boot::Disabled })
    }

    fn list(&self, host: &Observer, which: Listing) -> Result<Vec<String>> {
        list_scripts(self, host, which)
    }

    fn control(&self, host: &Host, name: &str, action: Action, _no_block: bool) -> Result<bool> {
        let Some(script) = script(host, name) else { return Ok(false) };
        Ok(host.perform(as_at_boot(Tool::new(script).args([action.verb()])))?.succeeded())
    }

    fn set_enabled(&self, host: &Host, name: &str, enabled: bool) -> Result<()> {
        let run = |tool: Tool| host.perform(tool)?.checked().map(drop);
        let is_enabled = || self.boot(host, name).map(|boot| boot == Boot::Enabled);
        if host.which("update-rc.d").is_some() {
            let update = |verb| run(Tool::new("update-rc.d").operands([name, verb]));
            if enabled {
                // It does nothing if there are links, even those of a disabled service.
                update("defaults")?;
            }
            if is_enabled()? == enabled { Ok(()) } else { update(if enabled { "enable" } else { "disable" }) }
        } else if host.which("chkconfig").is_some() {
            run(Tool::new("chkconfig").args(["--add"]).operands([name]))?;
            run(Tool::new("chkconfig").operands([name, if enabled { "on" } else { "off" }]))
        } else {
            Err(Error::execution("this host has neither update-rc.d nor chkconfig"))
        }
    }
}
