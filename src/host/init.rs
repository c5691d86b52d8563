//! Which init system the machine was booted with.

use super::Observer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Init {
    Systemd,
    OpenRc,
    /// SysV's, a container's, or none.
    Other,
}

impl Observer {
    pub fn init(&self) -> Init {
        if self.exists("/run/systemd/system") {
            Init::Systemd
        } else if self.exists("/run/openrc/softlevel") && self.which("rc-service").is_some() {
            Init::OpenRc
        } else {
            Init::Other
        }
    }

    pub fn runs_systemd(&self) -> bool {
        self.init() == Init::Systemd
    }
}
