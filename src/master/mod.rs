//! The daemon that minions sign in to, and what its commands need to reach it.
//!
//! Connections are tasks ([`ports`] for minions, [`desk`] for local commands). All that computes or touches the disk
//! runs on the threads of [`lanes`].

mod acl;
mod admission;
mod autosign;
pub mod client;
mod complaints;
mod config;
mod daemon;
mod desk;
mod gate;
mod jobs;
mod lanes;
mod masking;
mod minion_data;
mod own_keys;
mod ports;
mod replay;
mod requests;
pub mod runners;
mod safeguards;
mod sources;
mod targeting;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use daemon::run;

use crate::bus::{Bus, Fanout};
use crate::config::Settings;
use crate::value::Result;

struct Master {
    config: config::Config,
    keys: own_keys::OwnKeys,
    gate: gate::Gate,
    admission: admission::Admission,
    acl: acl::Acl,
    safeguards: safeguards::Safeguards,
    sources: sources::Sources,
    jobs: jobs::Jobs,
    masking: masking::Masking,
    bus: Bus,
    subscribers: Fanout<ports::Publication>,
    crowd: Arc<ports::Crowd>,
    lanes: lanes::Lanes,
    complaints: complaints::Complaints,
}

impl Master {
    fn new(settings: &Settings, most_connections: usize) -> Result<Self> {
        let config = config::Config::read(settings)?;
        let keys = own_keys::OwnKeys::load(settings)?;
        let sources = sources::Sources::open(settings)?;
        Ok(Self {
            gate: gate::Gate::new(&keys.private)?,
            admission: admission::Admission::read(settings)?,
            acl: acl::Acl::read(settings, &sources.target_options)?,
            safeguards: safeguards::Safeguards::read(settings)?,
            jobs: jobs::Jobs::open(settings)?,
            masking: masking::Masking::default(),
            bus: Bus::default(),
            subscribers: Fanout::default(),
            crowd: ports::Crowd::new(most_connections).into(),
            lanes: lanes::Lanes::new(config.worker_threads),
            complaints: complaints::Complaints::default(),
            config,
            keys,
            sources,
        })
    }
}

/// One request's panic must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
