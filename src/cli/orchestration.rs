//! What `natron run`, `natron ssh --orchestrate` and `natron ssh --watch` share: the roster's hosts, and Ctrl-C.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::runtime::Runtime;

use super::screen::{self, Screen};
use super::signals::{self, StoppedBy};
use super::{EXIT_ERROR, hosts, output};
use crate::base::config::Settings;
use crate::base::terminal::printable_line;
use crate::base::{Context, Result};
use crate::controller::RosterHosts;
use crate::controller::watch::{self, News};
use crate::host::process;
use crate::master::runners::Run;

pub type SharedScreen = Arc<Mutex<Screen>>;

pub fn lock(screen: &SharedScreen) -> std::sync::MutexGuard<'_, Screen> {
    screen.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Orchestration {
    runtime: Runtime,
    hosts: Arc<RosterHosts>,
    stopped_by: StoppedBy,
}

impl Orchestration {
    /// Lets the runner reach the roster's hosts. From now on, a signal stops its work in place of ending the process.
    pub fn start(run: &mut Run) -> Result<Self> {
        let runtime = Runtime::new().context(|| "cannot start threads")?;
        let hosts = Arc::new(RosterHosts::new(run.settings.clone(), runtime.handle().clone(), hosts::client));
        let stopped_by = runtime.block_on(async { signals::forward_to(&hosts.interrupt) })?;
        let interrupt = hosts.interrupt.clone();
        runtime.spawn(async move {
            interrupt.raised().await;
            tokio::task::spawn_blocking(process::stop_all);
        });
        run.roster = Some(hosts.clone());
        Ok(Self { runtime, hosts, stopped_by })
    }

    /// The exit status for a signal, if one came.
    pub fn end(self) -> Option<u8> {
        self.hosts.close();
        self.runtime.shutdown_background();
        self.stopped_by.get().copied()
    }
}

pub fn watch(target: &str, settings: Settings) -> Result<u8> {
    let (screen, target_type) = (SharedScreen::new(Screen::open(&settings)?.into()), hosts::target_type(&settings)?);
    let (usual, mut run) = (lock(&screen).options.format, Run::new(settings.into()));
    run.is_over_ssh = true;
    let (orchestration, settings) = (Orchestration::start(&mut run)?, run.settings.clone());
    let report = move |news: News| match news {
        News::Watching(id) => screen::say(&format!("{id}: watching")),
        News::Event(tag) => screen::say(&printable_line(tag)),
        News::Reacted(result, function) => {
            let mut screen = lock(&screen);
            screen.options.format = usual;
            screen.suit(function, &settings).map(drop).unwrap_or_else(|error| log::warn!("{error}"));
            screen.show(|out, options| output::write_result(out, result, options));
        }
        News::Lost(result, is_tried_again) => {
            let why = result.error.as_ref().map_or("its beacons have ended".into(), ToString::to_string);
            screen::say(&format!("{}: not watched{}: {why}", result.id, if is_tried_again { " for now" } else { "" }));
        }
    };
    let failures = watch::run(target.into(), target_type, orchestration.hosts.clone(), run, Arc::new(report));
    let is_stopped = orchestration.end().is_some();
    Ok(if failures? == 0 && is_stopped { 0 } else { EXIT_ERROR })
}
