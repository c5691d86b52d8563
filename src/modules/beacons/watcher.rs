//! Runs a set of beacons, each when it is due.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::config::Config;
use super::kinds::Beacon;
use super::system;
use crate::base::{Error, Map, Result, Value};
use crate::engine::Ctx;

/// How often a beacon looks, unless it has an `interval` or the kernel tells of changes.
pub const TICK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Watcher {
    beacons: IndexMap<String, Slot>,
}

struct Slot {
    given: Value,
    running: Result<Running>,
    /// So that a lasting fault is logged once.
    fault: Option<Error>,
}

struct Running {
    config: Config,
    beacon: Box<dyn Beacon>,
    /// `None` after its only run.
    next: Option<Instant>,
}

/// What one round has found.
#[derive(Default)]
pub struct Findings {
    /// Each with its beacon's name.
    events: Vec<(String, Map)>,
    /// Those that are new.
    pub faults: Vec<(String, Error)>,
}

impl Running {
    fn has_news(&self) -> bool {
        self.signal().is_some_and(|signal| system::wait_for(&[signal], Duration::ZERO))
    }

    fn signal(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.beacon.signal().filter(|_| self.config.interval.is_none() && self.next.is_some())
    }

    /// `None` if it has not looked.
    fn look_if_due(&mut self, cx: &Ctx, events: &mut Vec<Map>) -> Option<Result<()>> {
        let now = Instant::now();
        let is_due = self.next? <= now || self.has_news();
        if !is_due {
            return None;
        }
        if self.config.pauses_for_states && cx.host().run_lock_holder().is_some() {
            self.next = Some(now + TICK);
            return self.beacon.skip();
        }
        self.next = now.checked_add(self.config.interval.unwrap_or(TICK)).filter(|_| !self.config.runs_once);
        // What modules remember for the length of a job would be stale.
        cx.run_data.borrow_mut().caches.clear();
        Some(self.beacon.look(cx, events))
    }
}

impl Watcher {
    /// A beacon whose configuration is the same carries on.
    pub fn configure(&mut self, cx: &Ctx, beacons: Map) {
        let mut before = std::mem::take(&mut self.beacons);
        for (name, given) in beacons {
            let name = name.to_string();
            let kept = before.swap_remove(&name).filter(|slot| slot.given == given);
            let start = |config: Config| Ok(Running { beacon: config.build(cx)?, config, next: Some(Instant::now()) });
            let slot = kept.unwrap_or_else(|| Slot {
                running: Config::read(&name, &given).and_then(start),
                given,
                fault: None,
            });
            self.beacons.insert(name, slot);
        }
    }

    pub fn look(&mut self, cx: &Ctx) -> Findings {
        let mut findings = Findings::default();
        for (name, slot) in &mut self.beacons {
            let mut events = Vec::new();
            let outcome = match &mut slot.running {
                Ok(running) => running.look_if_due(cx, &mut events),
                Err(error) => Some(Err(error.clone())),
            };
            findings.events.extend(events.into_iter().map(|event| (name.clone(), event)));
            if let Some(fault) = outcome.map(Result::err).filter(|fault| *fault != slot.fault) {
                findings.faults.extend(fault.clone().map(|error| (name.clone(), error)));
                slot.fault = fault;
            }
        }
        findings
    }

    /// Until a beacon may have something to tell, and for a tick at most. It fails once the job is stopped.
    pub fn wait(&self) -> Result<()> {
        let running = || self.beacons.values().filter_map(|slot| slot.running.as_ref().ok());
        let until = running().filter_map(|it| it.next).fold(Instant::now() + TICK, Instant::min);
        system::wait_until(&running().filter_map(Running::signal).collect::<Vec<_>>(), until)
    }
}

impl Findings {
    pub fn send(self, cx: &Ctx) {
        for (name, error) in self.faults {
            log::error!("The beacon {name} failed: {}", cx.secrets.masker().error(error));
        }
        for (name, mut event) in self.events {
            let end = event.shift_remove("tag").map(|tag| tag.to_string()).unwrap_or_default();
            event.entry("id".into()).or_insert(cx.id.into());
            let mut event = event.into();
            cx.secrets.masker().value(&mut event);
            cx.upstream.event(&format!("salt/beacon/{}/{name}/{end}", cx.id), event);
        }
    }
}
