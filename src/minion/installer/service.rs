//! The four ways in which a host can keep a daemon running.

use std::path::{Path, PathBuf};

use super::disk::Content;
use super::processes::{self, run};
use crate::base::{Error, Result};
use crate::host::{Init, Observer};
use crate::modules::service::system::{Boot, Manager as _, OpenRc, SysV};

pub const NAME: &str = "natron-minion";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Systemd,
    OpenRc,
    SysV,
    /// The SysV script, with nothing that calls it at boot.
    Detached,
}

impl Manager {
    pub fn detect() -> Self {
        let has = |program| Observer.which(program).is_some();
        match Observer.init() {
            Init::Systemd => Self::Systemd,
            Init::OpenRc => Self::OpenRc,
            Init::Other if has("update-rc.d") || has("chkconfig") => Self::SysV,
            Init::Other => Self::Detached,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::OpenRc => "openrc",
            Self::SysV => "sysv",
            Self::Detached => "detached",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Systemd, Self::OpenRc, Self::SysV, Self::Detached].into_iter().find(|known| known.name() == name)
    }

    /// A container may have SysV's tools and no init.
    pub fn starts_at_boot(self) -> bool {
        match self {
            Self::Systemd | Self::OpenRc => true,
            Self::SysV => processes::words_of(1).first().is_some_and(|program| Path::new(program).ends_with("init")),
            Self::Detached => false,
        }
    }
}

pub fn run_folder() -> &'static Path {
    Path::new(if Observer.exists("/run") { "/run" } else { "/var/run" })
}

pub fn pid_file() -> PathBuf {
    run_folder().join(format!("{NAME}.pid"))
}

#[derive(Clone, Copy)]
pub struct Service {
    pub manager: Manager,
    pub name: &'static str,
}

impl Service {
    pub fn path(self) -> PathBuf {
        match self.manager {
            Manager::Systemd => format!("/etc/systemd/system/{}.service", self.name).into(),
            _ => self.script().into(),
        }
    }

    /// The unit or script for natron's minion.
    pub fn definition(self, program: &Path, config_dir: &Path) -> Result<Content> {
        let (template, mode) = match self.manager {
            Manager::Systemd => (include_str!("services/systemd.service"), 0o644),
            Manager::OpenRc => (include_str!("services/openrc"), 0o755),
            Manager::SysV | Manager::Detached => (include_str!("services/sysv"), 0o755),
        };
        let mut text = template.to_owned();
        for (blank, path) in [("@PROGRAM@", program), ("@CONFIG_DIR@", config_dir), ("@PID_FILE@", &pid_file())] {
            // Each manager has rules of its own for quotes.
            let plain =
                path.to_str().filter(|path| path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)));
            let refusal = || Error::unsupported(format!("{path:?} cannot be named in a service: it needs quotes"));
            text = text.replace(blank, plain.ok_or_else(refusal)?);
        }
        Ok(Content { bytes: text.into(), mode })
    }

    pub fn is_running(self) -> bool {
        match self.manager {
            Manager::Systemd => run(&["systemctl", "is-active", "--quiet", self.name]).is_ok(),
            _ => self.control("status").is_ok(),
        }
    }

    pub fn is_enabled(self) -> bool {
        let host = Observer;
        match self.manager {
            Manager::Systemd => run(&["systemctl", "is-enabled", self.name])
                .is_ok_and(|state| state.lines().any(|line| line == "enabled")),
            Manager::OpenRc => OpenRc.boot(&host, self.name) == Ok(Boot::Enabled),
            Manager::SysV => SysV.boot(&host, self.name) == Ok(Boot::Enabled),
            Manager::Detached => false,
        }
    }

    pub fn start(self) -> Result<()> {
        // Past failures may have used up systemd's allowance of starts, or left OpenRC thinking that it runs.
        match self.manager {
            Manager::Systemd => self.control("start").or_else(|_| {
                let _ = self.control("reset-failed");
                self.control("start")
            }),
            Manager::OpenRc => self.control("zap").and_then(|()| self.control("start")),
            Manager::SysV | Manager::Detached => self.control("start"),
        }
    }

    pub fn stop(self) -> Result<()> {
        // A service that is not there, or has crashed, is as good as stopped.
        self.control("stop").or_else(|error| if self.is_running() { Err(error) } else { Ok(()) })
    }

    pub fn enable(self) -> Result<()> {
        self.set_enabled(true)
    }

    /// Lasts through an upgrade of the service's package.
    pub fn disable(self) -> Result<()> {
        self.set_enabled(false)
    }

    fn set_enabled(self, enabled: bool) -> Result<()> {
        let (host, verb) = (crate::engine::runtime::own_host(), if enabled { "enable" } else { "disable" });
        match self.manager {
            Manager::Systemd => run(&["systemctl", verb, "--no-reload", self.name]).map(drop),
            Manager::OpenRc => OpenRc.set_enabled(&host, self.name, enabled),
            Manager::SysV => SysV.set_enabled(&host, self.name, enabled),
            Manager::Detached => Ok(()),
        }
    }

    /// Removes every link to the service, before its definition goes.
    pub fn unregister(self) -> Result<()> {
        match self.manager {
            Manager::SysV if has_update_rc() => run(&["update-rc.d", "-f", self.name, "remove"]).map(drop),
            Manager::SysV if self.path().exists() => run(&["chkconfig", "--del", self.name]).map(drop),
            _ if self.is_enabled() => self.disable(),
            _ => Ok(()),
        }
    }

    /// Makes the manager read the definitions again.
    pub fn reload(self) -> Result<()> {
        if self.manager == Manager::Systemd { run(&["systemctl", "daemon-reload"]).map(drop) } else { Ok(()) }
    }

    /// The last that the daemon printed, if the manager keeps that.
    pub fn last_output(self) -> Option<String> {
        let ask = ["journalctl", "--quiet", "--output=cat", "--lines=3", &format!("--identifier={}", self.name)];
        (self.manager == Manager::Systemd).then(|| run(&ask).ok()).flatten().filter(|said| !said.trim().is_empty())
    }

    fn control(self, verb: &str) -> Result<()> {
        match self.manager {
            Manager::Systemd => run(&["systemctl", verb, self.name]),
            Manager::OpenRc => run(&["rc-service", self.name, verb]),
            Manager::SysV | Manager::Detached => run(&[&self.script(), verb]),
        }
        .map(drop)
    }

    fn script(self) -> String {
        format!("/etc/init.d/{}", self.name)
    }
}

fn has_update_rc() -> bool {
    Observer.which("update-rc.d").is_some()
}
