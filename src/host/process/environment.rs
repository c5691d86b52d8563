//! natron's own environment. Changing the real one is unsafe once there are threads, so a job's changes lie over it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Environment;
use crate::base::Result;
use crate::host::{Host, Observer};

/// `None` hides a variable.
type Overlay = BTreeMap<OsString, Option<OsString>>;

fn overlay() -> MutexGuard<'static, Overlay> {
    static OVERLAY: Mutex<Overlay> = Mutex::new(Overlay::new());
    OVERLAY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Observer {
    pub fn environment(&self) -> Environment {
        let mut all: Overlay = std::env::vars_os().map(|(name, value)| (name, Some(value))).collect();
        all.extend(overlay().clone());
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// One variable, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = overlay().get(OsStr::new(name)).cloned().unwrap_or_else(|| std::env::var_os(name));
        value?.into_string().ok().filter(|value| !value.is_empty())
    }
}

impl Host {
    /// Sets or unsets a variable for all that this process does from now on.
    pub fn set_variable(&self, name: &str, value: Option<&str>) -> Result<()> {
        self.refuse_if_read_only()?;
        overlay().insert(name.into(), value.map(Into::into));
        Ok(())
    }
}
