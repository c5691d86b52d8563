//! `natron api`: Salt's REST interface, in a process beside the master.
//!
//! [`server`] takes connections, [`routes`] answers each request, [`lowstate`] says what one may ask for, and
//! [`clients`] does it.

mod body;
mod clients;
mod config;
mod daemon;
mod events;
mod hooks;
mod lowstate;
mod metrics;
mod reply;
mod routes;
mod server;
mod stream;
mod websocket;

use std::sync::Arc;

use tokio::sync::Semaphore;

pub use daemon::run;

use super::external_auth::Auth;
use crate::base::Result;
use crate::base::config::Settings;

struct Api {
    settings: Arc<Settings>,
    config: config::Config,
    auth: Auth,
    /// One for each request at work, and each runner in the background.
    workers: Arc<Semaphore>,
    metrics: metrics::Metrics,
}

impl Api {
    fn new(settings: Settings) -> Result<Self> {
        let config = config::Config::read(&settings)?;
        Ok(Self {
            auth: Auth::read(&settings, config.max_failed_logins)?,
            workers: Semaphore::new(config.workers).into(),
            metrics: metrics::Metrics::default(),
            settings: settings.into(),
            config,
        })
    }
}
