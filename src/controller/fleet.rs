//! Visits many hosts at once, at the pace that the user and the machine allow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::host_run::HostRun;
use super::outcome::Answer;
use super::pace::{Gate, Pace};
use super::plan::JobPlan;
use super::{HostEvent, capacity};
use crate::base::job::HostResult;
use crate::base::{Error, ErrorKind};

const EVENTS_WAITING: usize = 1024;
/// How often a run that waits between hosts looks whether it may go on.
const WAIT_STEP: Duration = Duration::from_millis(50);

pub enum Progress {
    Finished(HostResult),
    Event(HostEvent),
    /// A host that had to be asked for its grains does not match.
    Unmatched,
}

/// Calls `report` once for each visit, as it ends. Hosts in flight go on meanwhile, but no new one starts, so a
/// slow reader of the output bounds the results held in memory.
pub async fn run(plan: Arc<JobPlan>, host_runs: Vec<HostRun>, pace: Pace, mut report: impl FnMut(Progress)) {
    let mut gate = Gate::new(pace, capacity::hosts_at_once());
    let mut waiting = host_runs.into_iter();
    let mut running = JoinSet::new();
    let mut ids = HashMap::new();
    let (events, mut reported) = tokio::sync::mpsc::channel(EVENTS_WAITING);
    loop {
        let goes_on = gate.why_closed().is_none() && !plan.interrupt.is_raised();
        while goes_on && waiting.len() > 0 && gate.admit() {
            let Some(host_run) = waiting.next() else { break };
            let (id, plan, events) = (host_run.host.id.clone(), Arc::clone(&plan), events.clone());
            ids.insert(running.spawn(async move { host_run.run(&plan, events).await }).id(), id);
        }
        let is_pausing = goes_on && waiting.len() > 0 && gate.is_pausing();
        let first = tokio::select! {
            first = running.join_next_with_id(), if !(is_pausing && running.is_empty()) => first,
            () = tokio::time::sleep(WAIT_STEP), if is_pausing => continue,
            Some(event) = reported.recv() => {
                report(Progress::Event(event));
                continue;
            }
        };
        let Some(first) = first else { break };
        // A host's events come before its result.
        (0..reported.len()).map_while(|_| reported.try_recv().ok()).for_each(|event| report(Progress::Event(event)));
        // Every failure that has already happened is counted before another host starts.
        for ended in std::iter::once(first).chain(std::iter::from_fn(|| running.try_join_next_with_id())) {
            let id = ids.remove(&ended.as_ref().map_or_else(|crash| crash.id(), |(task, _)| *task)).unwrap_or_default();
            let result = ended.map(|(_, result)| result).unwrap_or_else(|crash| {
                Some(
                    Answer::of_error(Error::protocol(format!("natron failed on this host: {crash}")))
                        .for_host(&id, 0.0),
                )
            });
            gate.note_end(result.as_ref().map(|result| result.error.is_some()));
            report(result.map_or(Progress::Unmatched, Progress::Finished));
        }
    }
    let why = gate.why_closed().filter(|_| !plan.interrupt.is_raised()).unwrap_or("the run was interrupted");
    for host_run in waiting {
        let skipped = Error::new(ErrorKind::Skipped, format!("not contacted: {why}"));
        report(Progress::Finished(Answer::of_error(skipped).for_host(&host_run.host.id, 0.0)));
    }
}
