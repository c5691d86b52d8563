//! `sysfs.present`

use std::path::{Path, PathBuf};

use super::system::{self, target};
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Ignored, Outcome, Probe, State, states};

states! {
    /// Have an attribute set, until the next boot.
    struct Present as "sysfs.present", Reads {
        /// Its path below /sys.
        name: String,
        /// Its value.
        value: Value,
        _config: Ignored = None,
    }
}

fn current(path: &Path) -> String {
    let now = system::read(path).map(|value| value.to_string()).unwrap_or_default();
    // A list of choices has the present one in brackets.
    now.split_once('[').and_then(|(_, rest)| rest.split_once(']')).map_or(&*now, |(chosen, _)| chosen).into()
}

impl State for Present {
    type Plan = PathBuf;

    fn check(&self, probe: &Probe) -> Result<Check<PathBuf>> {
        let name = &self.name;
        let path = target(name).ok_or_else(|| Error::execution(format!("SysFS attribute {name} doesn't exist.")))?;
        if probe.host().is_dir(&path) {
            return Err(Error::execution(format!("{name} is not a SysFS attribute.")));
        }
        Ok(match current(&path) == self.value.to_string() {
            true => Check::Satisfied(format!("SysFS attribute {name} is already set.")),
            false => {
                Check::Change(path, Outcome::pending(format!("SysFS attribute {name} set to be changed."), Map::new()))
            }
        })
    }

    fn apply(&self, path: PathBuf, cx: &Ctx, changes: &mut Map) -> Result<String> {
        system::write(cx.host(), &path, &self.value.to_string())?;
        let (now, is_number) = (current(&path), |text: &str| text.parse::<i128>().is_ok());
        if is_number(&now) && is_number(&self.value.to_string()) && now != self.value.to_string() {
            return Err(Error::execution(format!("The kernel has made {} {now}, not {}", self.name, self.value)));
        }
        *changes = map! { &self.name => self.value.clone() };
        Ok(format!("Updated SysFS attribute {} to {}", self.name, self.value))
    }
}
