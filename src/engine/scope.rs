//! What the running state has set for all that it does.

use crate::base::{Error, Result};
use crate::host::Host;

/// What the running state has set for all that it does.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The state's id.
    pub id: String,
    /// Its function, by the name that its SLS file uses.
    pub function: String,
    /// The user of the commands that name none.
    pub runas: Option<String>,
    /// The process's umask before the state set its own.
    pub outer_umask: Option<u32>,
    pub triggers: Vec<String>,
    /// The first thing that read-only mode refused it.
    pub withheld: Option<String>,
    /// Salt's test flag, as the functions that it calls find it.
    pub is_dry_run: bool,
    /// Its arguments that look misspelt, and that no template has named so far.
    pub suspects: Vec<super::Misspelling>,
    pub has_rendered: bool,
    /// Digests of what it would write, which its report may not show.
    pub intentions: Vec<String>,
    /// For its report.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Misspelling {
    pub typed: String,
    pub meant: &'static str,
}

impl Misspelling {
    pub fn error(&self) -> Error {
        Error::invocation(format!("'{}' is not an argument of this state, and nothing reads it", self.typed))
            .hint(format!("did you mean {}?", self.meant))
    }
}

/// A folder or a copy that a dry run has left unmade.
pub struct Unmade {
    pub path: String,
    /// The highest part of the path that does not exist.
    pub top: String,
    pub make: Make,
}

type Make = Box<dyn FnOnce(&Host) -> Result<()>>;
