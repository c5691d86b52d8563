//! What a job asks of its upstream, beside files.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refresh {
    pub grains: bool,
    pub pillar: bool,
    /// Whether a master is to pass over its pillar cache.
    pub clean_cache: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PillarRequest {
    /// As the host reports them.
    pub grains: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// From `pillar=`.
    pub overrides: Map,
    /// Whether a minion may give the pillar that it holds, as Salt's `pillar.get` does.
    pub may_be_held: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MineRequest {
    Get {
        target: Value,
        target_type: String,
        function: String,
    },
    /// `clear` drops what the host stored before.
    Store {
        data: Map,
        clear: bool,
    },
    Delete {
        function: String,
    },
    Flush,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MineAnswer {
    /// By host.
    pub values: Map,
    /// The hosts that should have answered, each with the reason why it did not.
    pub missing: Map,
}

/// A piece of a file for the master. One at offset 0 starts the file anew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    /// Below the minion's folder there.
    pub path: String,
    pub offset: u64,
    /// Of the whole file.
    pub size: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Upload {
    pub fn refusal() -> Error {
        Error::unsupported("natron supports cp.push and cp.push_dir only on a minion, in a job from its master")
            .hint("over SSH, cp.get_file_str returns a file's text")
    }
}
