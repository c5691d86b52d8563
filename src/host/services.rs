//! What the init system knows.

use std::path::Path;
use std::time::Duration;

use super::Host;
use crate::value::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(60);

impl Host {
    /// Asks systemd if it is running, and otherwise looks for an init script.
    pub fn has_service(&self, name: &str) -> Result<bool> {
        if !self.is_dir(Path::new("/run/systemd/system")) {
            return Ok(!name.contains('/') && self.is_executable(&Path::new("/etc/init.d").join(name)));
        }
        let state = self.ask(&["systemctl", "show", "--property=LoadState", "--", name], PATIENCE);
        let state = state.ok_or_else(|| Error::execution(format!("Failed to get information on unit '{name}'")))?;
        Ok(state.lines().any(|line| line.starts_with("LoadState=") && line != "LoadState=not-found"))
    }
}
