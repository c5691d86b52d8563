//! Starts and stops the daemon.

use std::fs::File;
use std::path::PathBuf;
use std::rc::Rc;

use tokio::signal::unix::{SignalKind, signal};
use tokio::task::LocalSet;

use super::config::Config;
use super::state::{Minion, load_settings};
use super::{VERSION, checks, delivery, files, identity, job_socket, status};
use crate::base::config::Settings;
use crate::base::daemon::Service;
use crate::base::{Context, Error, Map, Result, logger};
use crate::pki;

/// Runs until it is told to stop. `flags` are what was typed, under their configuration keys.
pub fn run(flags: Map) -> Result<()> {
    logger::install(logger::DAEMON);
    // Without one of its tasks a minion would look alive and hear nothing, so init is to restart it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort()
    }));
    let config_dir = flags.get("config_dir").map(|folder| folder.to_string().into());
    let settings = load_settings(config_dir, flags)?;
    logger::configure(&settings, "log_file", Some("/var/log/salt/minion"))?;
    // A service's stderr may lead nowhere.
    start(&settings).inspect_err(logger::note_in_file)
}

fn start(settings: &Settings) -> Result<()> {
    let refusals = checks::check_settings(settings, |_| true)?;
    refusals.warnings().for_each(|warning| log::warn!("{}", warning.message));
    let (minion, _locks) = Minion::new(settings)?;
    minion.identity.borrow_mut().policy.refusals.extend(&refusals);
    let listeners = job_socket::listen(&minion.config.cache_dir)?;
    let Some((service, ())) = Service::start(settings, "/var/run/salt-minion.pid", || Ok(()))? else { return Ok(()) };
    std::env::set_current_dir("/").context(|| "cannot enter /")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(|| "cannot start")?;
    let minion = Rc::new(minion);
    let outcome = LocalSet::new().block_on(&runtime, serve(&minion, listeners, &service));
    // A name lookup may still be under way.
    runtime.shutdown_background();
    let _ = std::fs::remove_file(status::path(&minion.config.cache_dir));
    outcome
}

impl Minion {
    fn new(settings: &Settings) -> Result<(Self, [File; 2])> {
        let (config, identity) = (Config::new(settings)?, identity::lasting_identity(settings)?);
        files::prepare(&config.cache_dir)?;
        let in_use = |folder: &PathBuf| {
            let pid = status::read(&config.cache_dir).ok().flatten().map(|status| format!(" (pid {})", status.pid));
            Error::config(format!("another minion{} is using {}", pid.unwrap_or_default(), folder.display()))
                .hint("stop it, or give this one its own `cachedir` and `pki_dir`")
        };
        let cache_lock = files::lock(&files::folder(&config.cache_dir))?.ok_or_else(|| in_use(&config.cache_dir))?;
        // What an earlier daemon left there is no longer true.
        let _ = std::fs::remove_file(status::path(&config.cache_dir));
        let key = pki::load_or_generate_sized(&config.pki_dir, "minion", config.key_bits)?;
        let key_lock = files::lock(&config.pki_dir.join("minion.pem"))?.ok_or_else(|| in_use(&config.pki_dir))?;
        Ok((Self::assemble(settings, config, identity, key)?, [cache_lock, key_lock]))
    }
}

async fn serve(minion: &Rc<Minion>, listeners: job_socket::Listeners, service: &Service) -> Result<()> {
    let watch = |kind| signal(kind).context(|| "cannot watch for signals");
    let (mut terminate, mut interrupt) = (watch(SignalKind::terminate())?, watch(SignalKind::interrupt())?);
    // A lost terminal, or a log rotation's signal, is no reason to stop.
    let _hangup = watch(SignalKind::hangup())?;
    log::info!("natron {VERSION} starts as the minion {}", minion.credentials.id);
    minion.masters.write_status();
    job_socket::open(minion, listeners)?;
    delivery::report_abandoned_jobs(minion);
    delivery::collect(minion);
    service.report_ready();
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        never = crate::minion::reconnect::keep_connected(minion) => match never {},
    }
    log::info!("The minion stops; running jobs go on, and their returns are sent after the next start");
    // A job that was taken a moment ago still has to get its process.
    tokio::task::yield_now().await;
    minion.seen.borrow().save();
    minion.delivery.finish_sending().await;
    Ok(())
}
