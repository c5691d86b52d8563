//! What a job may do, and what it must report. Whoever starts the job decides; no roster entry or setting can undo it.

use serde::{Deserialize, Serialize};

use crate::base::config::Refusals;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobPolicy {
    /// Only dry runs, and functions that are declared to change nothing.
    pub read_only: bool,
    /// Files that the job caches must not outlast it.
    pub leaves_no_trace: bool,
    /// The settings that natron cannot obey, and the work that each stops.
    pub refusals: Refusals,
    /// The most bytes that are captured from one command.
    pub max_output: Option<u64>,
    /// The pillar is known to be empty, so no grains need be gathered for it.
    pub has_no_pillar: bool,
    /// The work is a master's own, or a controller's, and no host's.
    pub is_on_master: bool,
    /// The job is for a device, and this machine only speaks to it. The type is empty until the pillar has named one.
    pub proxy_type: Option<String>,
    /// Verdicts are counted, so reports may carry [`Outcome::DRIFTED`](super::Outcome::DRIFTED), which Salt's lack.
    pub marks_drift: bool,
    pub notes: Notes,
    /// The user has piped something in for the job's command: see [`Attachment`](super::Attachment).
    pub has_input: bool,
    /// The script of `cmd.script` is a file of the controller.
    pub has_local_script: bool,
    /// An event says which state is starting.
    pub reports_progress: bool,
    /// Events carry a command's output while it runs.
    pub streams_output: bool,
    /// A function that the user named in `mine.get`, which `mine.update` runs beside the `mine_functions`.
    pub typed_mine_function: Option<String>,
}

/// Which [notes](super::notes) a job adds to its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Notes {
    #[default]
    None,
    OfFailures,
    All,
}

impl Notes {
    /// From a published job's word for them.
    pub fn named(word: Option<&str>) -> Self {
        word.map_or(Self::None, |word| if word == "all" { Self::All } else { Self::OfFailures })
    }
}
