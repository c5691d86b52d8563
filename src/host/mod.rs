//! The only door to the managed machine: processes, files, accounts and downloads, which all modules share.
//! It never knows a function, a state or a job.

pub mod accounts;
pub mod actor;
pub mod archive;
mod attributes;
mod bind_mounts;
mod draft;
mod entries;
pub mod files;
mod init;
pub mod jobs;
pub mod journal;
pub mod lines;
pub mod minion_socket;
pub mod network;
mod nodes;
#[cfg(feature = "controller")]
pub mod open_files;
mod ownership;
pub mod place;
pub mod process;
pub mod procfs;
pub mod queries;
pub mod run_lock;
mod selinux;
mod space;
mod system;
#[cfg(test)]
mod tests;
mod text_file;
mod tool;
pub mod web;

pub use draft::Draft;
pub use init::Init;
pub use ownership::Ownership;
pub use place::{Aspect, Follow};
pub use text_file::TextFile;
pub use tool::{Reply, Tool};

use crate::base::{Error, Result};

pub const DEFAULT_MAX_OUTPUT: u64 = 256 << 20;

/// The right to change this machine, with the limits of one job. A function has only the one that its job was given.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    /// The most bytes that are captured from one command.
    max_output: Option<usize>,
    is_read_only: bool,
    /// Its programs only look, so no journal hears of them.
    is_for_queries: bool,
}

impl Host {
    /// Starts the programs that an [`Observer`] asks, in read-only mode too.
    pub const FOR_QUERIES: Self = Self { max_output: None, is_read_only: false, is_for_queries: true };

    /// Only `engine::runtime` calls this, so no function gets round its job's limits. The layer test sees to that.
    pub fn new(max_output: Option<usize>, is_read_only: bool) -> Self {
        Self { max_output, is_read_only, is_for_queries: false }
    }

    #[cfg(test)]
    pub fn for_tests() -> Self {
        Self::FOR_QUERIES
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Every change passes here: a second line of defence, against a function wrongly declared to change nothing.
    pub fn refuse_if_read_only(&self) -> Result<()> {
        if self.is_read_only { Err(Error::withheld("a step that may change the host")) } else { Ok(()) }
    }
}

/// The methods of [`Host`] that change nothing. States check with these alone, and anyone may make one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observer;

impl std::ops::Deref for Host {
    type Target = Observer;

    fn deref(&self) -> &Observer {
        &Observer
    }
}
