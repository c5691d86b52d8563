//! The managed machine. Functions, grains and states reach it only through here.

pub mod accounts;
pub mod actor;
pub mod alternatives;
pub mod archive;
mod attributes;
pub mod debconf;
mod draft;
mod entries;
pub mod files;
pub mod git;
pub mod jobs;
pub mod netlink;
pub mod network;
mod nodes;
#[cfg(feature = "controller")]
pub mod open_files;
pub mod packages;
pub mod pip;
mod place;
pub mod process;
pub mod procfs;
pub mod repositories;
pub mod run_lock;
pub mod services;
pub mod settings;
pub mod sockets;
mod space;
pub mod ssh;
pub mod system;
mod tool;
pub mod web;

pub use entries::Ownership;
pub use place::Follow;
pub use tool::{Reply, Tool};

use crate::value::{Error, Result};

pub const DEFAULT_MAX_OUTPUT: u64 = 256 << 20;

/// This machine, with the limits of one job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    /// The most bytes that are captured from one command.
    pub max_output: Option<usize>,
    pub is_read_only: bool,
}

impl Host {
    /// A second line of defence, against a function that is wrongly declared to change nothing.
    fn refuse_if_read_only(&self) -> Result<()> {
        if self.is_read_only { Err(Error::withheld("a step that may change the host")) } else { Ok(()) }
    }
}

/// The methods of [`Host`] that change nothing. States check with these alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observer;

impl std::ops::Deref for Host {
    type Target = Observer;

    fn deref(&self) -> &Observer {
        &Observer
    }
}
