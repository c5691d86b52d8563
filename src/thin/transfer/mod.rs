//! `natron cp`: files as a stream of pieces. The controller and the thin each have both ends.

mod reading;
mod writing;

pub use reading::Sources;
use serde::{Deserialize, Serialize};
pub use writing::{Summary, Writer};

/// The function of the job, which has no jid and an [`Order`] as its argument.
pub const FUNCTION: &str = "natron.copy";
const MAX_DEPTH: usize = 100;

/// What the host is to do. A relative path starts at the user's home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// The last part of each path may be a glob.
    Send { paths: Vec<String> },
    /// If `may_rename`, there is one file, and `destination` is its name unless that is a folder.
    Receive { destination: String, may_rename: bool },
}

/// Each `path` is below the destination, and need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    /// Comes first: about how many bytes will follow, and the mode of a folder that gives only its content.
    Total {
        bytes: u64,
        mode: Option<u32>,
    },
    /// `is_named` if the user named it, and not a folder above it.
    Folder {
        #[serde(with = "serde_bytes")]
        path: Vec<u8>,
        mode: u32,
        is_named: bool,
    },
    /// Its `Data` follow, and then `EndOfFile`.
    File {
        #[serde(with = "serde_bytes")]
        path: Vec<u8>,
        mode: u32,
        is_named: bool,
    },
    Data {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    EndOfFile,
    /// A link; without a target, a device, a socket or a pipe.
    Other {
        #[serde(with = "serde_bytes")]
        path: Vec<u8>,
        #[serde(with = "serde_bytes")]
        target: Option<Vec<u8>>,
    },
    End,
}
