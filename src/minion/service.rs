//! What the daemons that sign in to a master share: one thread, signals, and what init expects.

use std::convert::Infallible;

use tokio::signal::unix::{SignalKind, signal};
use tokio::task::LocalSet;

use crate::base::config::Settings;
use crate::base::daemon::Service;
use crate::base::{Context, Result, logger};

/// Comes first.
pub fn prepare() {
    logger::install(logger::DAEMON);
    // Without one of its tasks a daemon would look alive and hear nothing, so init is to restart it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort()
    }));
}

/// Does `work` until a signal comes, and then `last`. There must be no other thread yet, since it may fork.
pub fn run(
    settings: &Settings,
    usual_pid_file: &str,
    work: impl Future<Output = Result<Infallible>>,
    last: impl Future<Output = ()>,
) -> Result<()> {
    let Some((service, ())) = Service::start(settings, usual_pid_file, || Ok(()))? else { return Ok(()) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context(|| "cannot start")?;
    let outcome = LocalSet::new().block_on(&runtime, async {
        let watch = |kind| signal(kind).context(|| "cannot watch for signals");
        let (mut terminate, mut interrupt) = (watch(SignalKind::terminate())?, watch(SignalKind::interrupt())?);
        // A lost terminal, or a log rotation's signal, is no reason to stop.
        let _hangup = watch(SignalKind::hangup())?;
        let stopped = async {
            service.report_ready();
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        let outcome = tokio::select! {
            biased;
            failure = work => failure.map(|never| match never {}),
            () = stopped => Ok(()),
        };
        last.await;
        outcome
    });
    // A name lookup may still be under way.
    runtime.shutdown_background();
    outcome
}
