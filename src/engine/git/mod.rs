//! Files that live in git: `gitfs_remotes` and the `git` external pillar. The system's git fetches them into the cache.

mod gitfs;
mod login;
mod remote;
mod repository;
mod snapshot;

pub use gitfs::{Gitfs, Snapshots};
pub use remote::{Remote, Section};
pub use repository::{Repository, fetch_all};
pub use snapshot::Snapshot;
