//! Services, under whichever init system the host has.

pub mod journal;
mod openrc;
mod systemd;
mod sysv;

pub use self::openrc::OpenRc;
pub use self::systemd::Systemd;
pub use self::sysv::SysV;
use crate::base::pattern::Regex;
use crate::base::{Error, Result};
use crate::host::process::Command;
use crate::host::{Host, Init, Observer, Tool};

const SCRIPTS: &str = "/etc/init.d";
const LOG_LINES: &str = "10";

/// An init system. What takes an [`Observer`] changes nothing.
pub trait Manager: Sync {
    fn status(&self, host: &Observer, name: &str) -> Result<Status>;

    fn boot(&self, host: &Observer, name: &str) -> Result<Boot>;

    /// Sorted.
    fn list(&self, host: &Observer, which: Listing) -> Result<Vec<String>>;

    /// `false` if it failed and gave no reason. Only systemd can return without waiting.
    fn control(&self, host: &Host, name: &str, action: Action, no_block: bool) -> Result<bool>;

    fn set_enabled(&self, host: &Host, name: &str, enabled: bool) -> Result<()>;

    /// How a service that has failed stands, and the last lines of its log.
    fn account(&self, host: &Observer, name: &str) -> Option<String> {
        // A script's own output cannot be had, since its daemon would keep the pipe.
        let logs = [
            format!("/var/log/{name}/error.log"),
            format!("/var/log/{name}/{name}.log"),
            format!("/var/log/{name}.log"),
        ];
        let log = logs.into_iter().find(|log| !name.contains('/') && host.is_file(log.as_ref()))?;
        let lines = host.consult(Tool::new("tail").args(["-n", LOG_LINES, &log])).ok()?.checked().ok()?;
        Some(format!("{log}:\n{}", lines.trim_end()))
    }

    /// For what only systemd can do.
    fn systemd(&self) -> Option<&Systemd> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    pub exists: bool,
    pub is_running: bool,
    /// On its way up, which a service that keeps crashing always is.
    pub is_starting: bool,
    /// Its definition on disk is not the one that the manager has read.
    pub is_stale: bool,
}

/// Whether a service starts at boot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boot {
    Enabled,
    Disabled,
    /// It has no switch, as a static unit. Salt counts that as enabled.
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    All,
    Enabled,
    Disabled,
    Static,
    Running,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Service<'a> {
    pub manager: &'static dyn Manager,
    pub name: &'a str,
}

impl Observer {
    pub fn service_manager(&self) -> &'static dyn Manager {
        let has = |program| self.which(program).is_some();
        match self.init() {
            Init::Systemd => &Systemd { is_booted: true },
            Init::OpenRc => &OpenRc,
            Init::Other if has("rc-service") && !has("update-rc.d") => &OpenRc,
            Init::Other if has("systemctl") && self.is_chrooted() => &Systemd { is_booted: false },
            Init::Other => &SysV,
        }
    }

    /// Where systemd is installed and not running, a service without an init script is still its own.
    pub fn service<'a>(&self, name: &'a str) -> Service<'a> {
        let manager = self.service_manager();
        let is_only_a_unit =
            manager.systemd().is_none() && script(self, name).is_none() && self.which("systemctl").is_some();
        Service { manager: if is_only_a_unit { &Systemd { is_booted: false } } else { manager }, name }
    }

    /// Whether another process's command line matches. `sudo`, which repeats our own, does not count.
    fn runs_process(&self, pattern: &str) -> Result<bool> {
        let line = |pid: &str| self.peek(format!("/proc/{pid}/cmdline")).unwrap_or_default().replace('\0', " ");
        let (pattern, own) = (Regex::new(pattern)?, line("self"));
        for pid in self.list("/proc").iter().filter(|name| name.parse::<u32>().is_ok()) {
            let line = line(pid);
            if !line.is_empty() && !line.contains(own.trim_end()) && pattern.occurs_in(line.trim_end())? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Service<'_> {
    /// Nothing can be started or stopped: this is a chroot, or an image that is being built.
    pub fn is_offline(self) -> bool {
        self.manager.systemd().is_some_and(|systemd| !systemd.is_booted)
    }

    /// `signature` is a regular expression for the daemon's command line. systemd knows better, and ignores it.
    pub fn status(self, host: &Observer, signature: Option<&str>) -> Result<Status> {
        let mut status = self.manager.status(host, self.name)?;
        if let Some(pattern) = signature.filter(|pattern| !pattern.is_empty() && self.manager.systemd().is_none()) {
            status.is_running = host.runs_process(pattern)?;
        }
        Ok(status)
    }

    /// The same, once the manager has read a new or changed definition.
    pub fn fresh_status(self, host: &Host, signature: Option<&str>) -> Result<Status> {
        let status = self.status(host, signature)?;
        match self.manager.systemd().filter(|_| status.is_stale) {
            Some(systemd) => systemd.reload(host).and_then(|()| self.status(host, signature)),
            None => Ok(status),
        }
    }

    /// Makes the manager read a new or changed definition.
    pub fn refresh(self, host: &Host) -> Result<()> {
        match self.manager.systemd() {
            Some(systemd) if self.status(host, None)?.is_stale => systemd.reload(host),
            _ => Ok(()),
        }
    }

    pub fn is_enabled(self, host: &Observer) -> Result<bool> {
        Ok(self.manager.boot(host, self.name)? != Boot::Disabled)
    }

    pub fn control(self, host: &Host, action: Action, no_block: bool) -> Result<bool> {
        self.noting_action(host, action, || self.manager.control(host, self.name, action, no_block))
    }

    /// Returns `false` if the service has no such switch.
    pub fn set_enabled(self, host: &Host, enabled: bool) -> Result<bool> {
        self.noting_switch(host, || self.manager.set_enabled(host, self.name, enabled))?;
        match (self.manager.boot(host, self.name)?, enabled) {
            (Boot::Fixed, _) => Ok(false),
            (Boot::Enabled, true) | (Boot::Disabled, false) => Ok(true),
            (Boot::Enabled, false) => Err(Error::execution(format!("{} is still enabled", self.name))),
            (Boot::Disabled, true) => Err(Error::execution(format!("{} is still not enabled", self.name))),
        }
    }
}

/// The path of a service's init script, if it has one.
fn script(host: &Observer, name: &str) -> Option<String> {
    // These are init's own, and some do their work even when asked for their status.
    const NO_SERVICES: [&str; 8] = ["functions", "halt", "killall", "rc", "rcS", "reboot", "single", "skeleton"];
    let path = format!("{SCRIPTS}/{name}");
    (!name.contains('/') && !NO_SERVICES.contains(&name) && host.is_executable(path.as_ref())).then_some(path)
}

fn scripts(host: &Observer) -> Vec<String> {
    host.list(SCRIPTS).into_iter().filter(|name| script(host, name).is_some()).collect()
}

/// For a manager that has to be asked about each script.
fn list_scripts(manager: &dyn Manager, host: &Observer, which: Listing) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for name in scripts(host) {
        let is_listed = match which {
            Listing::All => true,
            Listing::Enabled => manager.boot(host, &name)? == Boot::Enabled,
            Listing::Disabled => manager.boot(host, &name)? == Boot::Disabled,
            Listing::Static => false,
            Listing::Running => manager.status(host, &name)?.is_running,
        };
        names.extend(is_listed.then_some(name));
    }
    Ok(names)
}

/// What an init script starts must inherit nothing from the job: no variables, folder, umask or pipes.
fn as_at_boot(tool: Tool) -> Tool {
    let clear = |command: &mut Command| {
        command.env.clear();
        (command.cwd, command.umask, command.starts_daemons) = (Some("/".into()), Some(0o022), true);
    };
    tool.with(clear).env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", "/root")
}
