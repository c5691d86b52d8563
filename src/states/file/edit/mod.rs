//! States that edit text within a file.

pub mod append;
pub mod comment;
pub mod keyvalue;
mod presence;
pub mod replace;
mod sources;

use super::{fail, require_absolute};
use crate::engine::Probe;
use crate::modules::file::paths::Name;
use crate::value::Result;

fn require_file(name: &Name, state: &str, probe: &Probe) -> Result<()> {
    require_absolute(name, state)?;
    if probe.host().info(name, true)?.is_some() { Ok(()) } else { fail(format!("{name}: file not found")) }
}
