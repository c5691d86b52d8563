//! What a function is, and what it may reach while it runs.

use std::io::Write;

use crate::value::{Map, Result};

/// Who this machine is for one job, as its roster entry or minion configuration says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub id: String,
    /// These override the grains found on the machine.
    pub grains: Map,
    /// Minion settings.
    pub opts: Map,
}

/// Where a job's files come from: the controller, a master, or this machine.
pub trait Upstream {
    /// Copies `salt://path` into `sink`; `false` if there is no such file.
    fn fetch(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<bool>;
}
