//! OpenRC.

use super::{Action, Boot, Listing, Manager, Status, as_at_boot, list_scripts, script};
use crate::base::Result;
use crate::host::{Host, Observer, Tool};

const RUNLEVELS: &str = "/etc/runlevels";

pub struct OpenRc;

fn rc_service(name: &str, verb: &str) -> Tool {
    as_at_boot(Tool::new("rc-service").operands([name, verb]))
}

fn runlevels_of(host: &Observer, name: &str) -> Vec<String> {
    let has_it = |level: &String| host.list(&format!("{RUNLEVELS}/{level}")).iter().any(|link| link == name);
    host.list(RUNLEVELS).into_iter().filter(has_it).collect()
}

fn is_marked_started(host: &Observer, name: &str) -> bool {
    host.list("/run/openrc/started").iter().any(|started| started == name)
}

impl Manager for OpenRc {
    fn status(&self, host: &Observer, name: &str) -> Result<Status> {
        let exists = script(host, name).is_some();
        let is_running = exists && host.consult(rc_service(name, "status"))?.succeeded();
        Ok(Status { exists, is_running, ..Status::default() })
    }

    fn boot(&self, host: &Observer, name: &str) -> Result<Boot> {
        Ok(if runlevels_of(host, name).is_empty() { Boot::Disabled } else { Boot::Enabled })
    }

    fn list(&self, host: &Observer, which: Listing) -> Result<Vec<String>> {
        if which != Listing::Running {
            return list_scripts(self, host, which);
        }
        let mut names = Vec::new();
        for name in host.list("/run/openrc/started") {
            names.extend(self.status(host, &name)?.is_running.then_some(name));
        }
        Ok(names)
    }

    fn control(&self, host: &Host, name: &str, action: Action, _no_block: bool) -> Result<bool> {
        let run = |verb| Ok(script(host, name).is_some() && host.perform(rc_service(name, verb))?.succeeded());
        match action {
            // OpenRC takes a crashed service for started, and would do nothing.
            Action::Start if is_marked_started(host, name) && !run("status")? => Ok(run("zap")? && run("start")?),
            Action::ForceReload => Ok(run("reload")? || run("restart")?),
            _ => run(action.verb()),
        }
    }

    fn set_enabled(&self, host: &Host, name: &str, enabled: bool) -> Result<()> {
        let update =
            |verb, level: &str| host.perform(Tool::new("rc-update").operands([verb, name, level]))?.checked().map(drop);
        match (enabled, runlevels_of(host, name)) {
            (true, levels) if levels.is_empty() => update("add", "default"),
            (true, _) => Ok(()),
            (false, levels) => levels.iter().try_for_each(|level| update("del", level)),
        }
    }
}
