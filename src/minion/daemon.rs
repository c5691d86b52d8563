//! Starts and stops the daemon.

use std::convert::Infallible;
use std::path::Path;
use std::rc::Rc;

use tokio::task::spawn_local;

use super::config::Config;
use super::duty::Duty;
use super::jobs::{self, RunJobs};
use super::state::{Minion, load_settings};
use super::{VERSION, checks, delivery, files, identity, job_socket, periodic, reconnect, schedule, service, status};
use crate::base::config::{Role, Settings};
use crate::base::{Context, Error, Map, Result, logger};
use crate::pki;

/// Runs until it is told to stop. `flags` are what was typed, under their configuration keys.
pub fn run(flags: Map) -> Result<()> {
    service::prepare();
    let config_dir = flags.get("config_dir").map(|folder| folder.to_string().into());
    let settings = load_settings(config_dir, Role::Minion, flags)?;
    logger::configure(&settings, "log_file", Some("/var/log/salt/minion"))?;
    // A service's stderr may lead nowhere.
    start(&settings).inspect_err(logger::note_in_file)
}

fn start(settings: &Settings) -> Result<()> {
    let daemon = Daemon::new(settings)?;
    let (minion, config) = (daemon.minion.clone(), &daemon.minion.config);
    let _key_lock = files::lock(&config.pki_dir.join("minion.pem"))?.ok_or_else(|| in_use(config, &config.pki_dir))?;
    let work = async {
        std::env::set_current_dir("/").context(|| "cannot enter /")?;
        daemon.serve(RunJobs).await
    };
    service::run(settings, "/var/run/salt-minion.pid", work, minion.stop())
}

fn in_use(config: &Config, folder: &Path) -> Error {
    let pid = status::read(&config.cache_dir).ok().flatten().map(|status| format!(" (pid {})", status.pid));
    Error::config(format!("another minion{} is using {}", pid.unwrap_or_default(), folder.display()))
        .hint("stop it, or give this one its own `cachedir` and `pki_dir`")
}

/// A minion that has its cache to itself, and can run jobs.
pub struct Daemon {
    pub minion: Rc<Minion>,
    listeners: job_socket::Listeners,
}

impl Daemon {
    pub fn new(settings: &Settings) -> Result<Self> {
        let refusals = checks::check_settings(settings, |_| true)?;
        refusals.warnings().for_each(|warning| log::warn!("{}", warning.message));
        let minion = Minion::new(settings, Config::new(settings)?)?;
        minion.identity.borrow_mut().policy.refusals.extend(&refusals);
        Ok(Self { listeners: job_socket::listen(&minion.config.cache_dir)?, minion: minion.into() })
    }

    pub async fn serve(self, duty: impl Duty) -> Result<Infallible> {
        let Self { minion, listeners } = self;
        log::info!("natron {VERSION} starts as the minion {}", minion.credentials.id);
        minion.masters.write_status();
        job_socket::open(&minion, listeners)?;
        delivery::report_abandoned_jobs(&minion);
        delivery::collect(&minion);
        spawn_local(jobs::run_startup_states(minion.clone()));
        spawn_local(schedule::keep_running(minion.clone()));
        spawn_local(periodic::keep_grains_fresh(minion.clone()));
        Ok(reconnect::keep_connected(&minion, Rc::new(duty)).await)
    }
}

impl Minion {
    /// It locks its cache.
    pub fn new(settings: &Settings, config: Config) -> Result<Self> {
        let identity = identity::lasting_identity(settings)?;
        files::prepare(&config.cache_dir)?;
        let lock = files::lock(&files::folder(&config.cache_dir))?.ok_or_else(|| in_use(&config, &config.cache_dir))?;
        // What an earlier daemon left there is no longer true.
        let _ = std::fs::remove_file(status::path(&config.cache_dir));
        let key = pki::load_or_generate_sized(&config.pki_dir, "minion", config.key_bits)?;
        Ok(Self { _cache_lock: Some(lock), ..Self::assemble(settings, config, identity, key)? })
    }

    pub async fn stop(&self) {
        log::info!("The minion stops; running jobs go on, and their returns are sent after the next start");
        // A job that was taken a moment ago still has to get its process.
        tokio::task::yield_now().await;
        self.seen.borrow().save();
        self.delivery.finish_sending().await;
        let _ = std::fs::remove_file(status::path(&self.config.cache_dir));
    }
}
