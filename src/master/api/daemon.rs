//! Starts and stops the API.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::events::Events;
use super::{Api, server};
use crate::base::config::{Role, Settings, Sources, Use};
use crate::base::daemon::Service;
use crate::base::{Context, Map, Result, logger};
use crate::engine::runtime;
use crate::master::daemon::{become_user, raise_file_limit, user_to_become};
use crate::master::ports;

const EXPIRE_EVERY: Duration = Duration::from_secs(600);
const STOP_GRACE: Duration = Duration::from_secs(3);
/// A runner's templates may nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// Runs until it is told to stop. `flags` are what was typed, under their configuration keys.
pub fn run(flags: Map) -> Result<()> {
    logger::install(logger::DAEMON);
    let config_dir = flags.get("config_dir").map(|path| PathBuf::from(path.to_string()));
    let sources = Sources { config_dir, saltfile: None, command: "salt-api", role: Role::Master, flags };
    let mut settings = runtime::load_settings(&sources)?;
    // `pidfile` and `log_file` are the master's.
    let pid_file = settings.text("api_pidfile")?.unwrap_or_default();
    settings.set("pidfile", &pid_file);
    let log_key = if settings.was_typed("log_file") { "log_file" } else { "api_logfile" };
    logger::configure(&settings, log_key, Some("/var/log/salt/api"))?;
    start(settings).inspect_err(logger::note_in_file)
}

fn start(settings: Settings) -> Result<()> {
    settings.admit(&[Use::Publish])?;
    let api = Arc::new(Api::new(settings)?);
    let tls = api.config.tls.as_ref().map(server::load_tls).transpose()?;
    let (listener, user) = (ports::bind(api.config.address, "rest_cherrypy")?, user_to_become(&api.settings)?);
    raise_file_limit();
    let prepare = || user.as_ref().map(become_user).transpose().and_then(|_| api.auth.tokens.expire());
    let Some((service, ())) = Service::start(&api.settings, "/var/run/salt-api.pid", prepare)? else { return Ok(()) };

    let events = Events::start(&api.settings.socket_dir()?)?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.context(|| "cannot start")?;
    let outcome = runtime.block_on(async {
        let watch = |kind| signal(kind).context(|| "cannot watch for signals");
        let (mut terminate, mut interrupt) = (watch(SignalKind::terminate())?, watch(SignalKind::interrupt())?);
        let _hangup = watch(SignalKind::hangup())?;
        let listener = tokio::net::TcpListener::from_std(listener).context(|| "cannot listen")?;
        tokio::spawn(server::accept(api.clone(), events, listener, tls));
        tokio::spawn(expire_tokens(api.clone()));
        log::info!("The API listens on {}", api.config.address);
        service.report_ready();
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    });
    runtime.shutdown_timeout(STOP_GRACE);
    outcome
}

async fn expire_tokens(api: Arc<Api>) {
    loop {
        tokio::time::sleep(EXPIRE_EVERY).await;
        let api = api.clone();
        tokio::task::spawn_blocking(move || api.auth.tokens.expire().unwrap_or_else(|error| log::warn!("{error}")));
    }
}
