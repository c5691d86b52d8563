//! The daemon that minions sign in to, with the event bus, job cache and audit log that `natron ssh` shares.
//! It never knows flags, or how a result is printed.
//!
//! Connections are tasks ([`ports`] for minions, [`control_socket`] for local commands). All that computes or touches
//! the disk runs in [`worker_pools`].

mod acl;
mod admission;
pub mod api;
pub mod audit;
mod autosign;
pub mod batches;
pub mod bus;
pub mod client;
mod config;
mod control_socket;
mod daemon;
mod event_store;
pub mod external_auth;
pub mod fleet;
pub mod following;
pub mod jobcache;
mod jobs;
mod masking;
pub mod minion_data;
pub mod order;
mod own_keys;
mod ports;
mod presence;
pub mod reactor;
mod replay;
mod requests;
pub mod runners;
mod safeguards;
mod salt_commands;
mod schedule;
mod sessions;
mod sources;
mod submit;
mod syndics;
mod targeting;
#[cfg(test)]
mod tests;
mod warnings;
mod watch;
mod worker_pools;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use daemon::run;

use crate::base::Result;
use crate::base::config::Settings;
use crate::master::bus::{Bus, Fanout};

struct Master {
    config: config::Config,
    keys: own_keys::OwnKeys,
    sessions: sessions::Sessions,
    admission: admission::Admission,
    acl: acl::Acl,
    /// `None` without `external_auth`. A fault in it stops only those who log in.
    auth: Option<Result<external_auth::Auth>>,
    safeguards: safeguards::Safeguards,
    sources: sources::Sources,
    jobs: jobs::Jobs,
    salt_commands: salt_commands::SaltCommands,
    syndics: syndics::Syndics,
    masking: masking::Masking,
    bus: Bus,
    subscribers: Fanout<ports::Publication>,
    limits: Arc<ports::Limits>,
    pools: worker_pools::WorkerPools,
    warnings: warnings::Warnings,
    /// What its own calls of runners start from.
    run: runners::Run,
}

impl Master {
    fn new(settings: &Settings, most_connections: usize) -> Result<Self> {
        let config = config::Config::read(settings)?;
        let keys = own_keys::OwnKeys::load(settings)?;
        let sources = sources::Sources::open(settings)?;
        let run = runners::Run::new(settings.clone().into());
        sources.orchestrator.get_or_init(|| Box::new(run.clone()));
        let has_users = settings.get("external_auth").is_some_and(|it| it.node.to_value().is_truthy());
        Ok(Self {
            run,
            auth: has_users.then(|| external_auth::Auth::read(settings, external_auth::USUAL_FAILED_LOGINS)),
            sessions: sessions::Sessions::new(&keys.private)?,
            admission: admission::Admission::read(settings)?,
            acl: acl::Acl::read(settings, &sources.target_options)?,
            safeguards: safeguards::Safeguards::read(settings)?,
            jobs: jobs::Jobs::open(settings)?,
            salt_commands: salt_commands::SaltCommands::read(settings)?,
            syndics: syndics::Syndics::read(settings)?,
            masking: masking::Masking::default(),
            bus: Bus::default(),
            subscribers: Fanout::default(),
            limits: ports::Limits::new(most_connections).into(),
            pools: worker_pools::WorkerPools::new(config.worker_threads),
            warnings: warnings::Warnings::default(),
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
