//! States that edit text within a file.

mod append;
mod comment;
mod keyvalue;
mod presence;
mod replace;
mod sources;

use super::{fail, require_absolute};
use crate::base::{Error, Result};
use crate::engine::Probe;
use crate::modules::file::functions::paths::Name;

fn require_file(name: &Name, state: &str, probe: &Probe) -> Result<()> {
    require_absolute(name, state)?;
    if probe.host().info(name, true)?.is_some() {
        Ok(())
    } else {
        Err(Error::absent(format!("{name}: file not found")))
    }
}
