//! Visits many hosts at once, at the pace that the user and the machine allow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;

use super::host_run::HostRun;
use super::outcome::Answer;
use super::pace::{Gate, Pace};
use super::plan::JobPlan;
use super::{HostEvent, capacity};
use crate::base::job::{HostResult, Request};
use crate::base::{Error, ErrorKind};
use crate::engine::undo;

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
    let (rolls_back, mut held) = (pace.rolls_back, Vec::new());
    let mut gate = Gate::new(pace, capacity::hosts_at_once());
    let mut waiting = host_runs.into_iter();
    let mut running = JoinSet::new();
    let mut hosts = HashMap::new();
    let (events, mut reported) = tokio::sync::mpsc::channel(EVENTS_WAITING);
    loop {
        let goes_on = gate.why_closed().is_none() && !plan.interrupt.is_raised();
        while goes_on && waiting.len() > 0 && gate.admit() {
            let Some(host_run) = waiting.next() else { break };
            let (host_run, plan, events) = (Arc::new(host_run), Arc::clone(&plan), events.clone());
            let own = host_run.clone();
            hosts.insert(running.spawn(async move { own.run(&plan, events).await }).id(), host_run);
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
            let task = ended.as_ref().map_or_else(|crash| crash.id(), |(task, _)| *task);
            let Some(host_run) = hosts.remove(&task) else { continue };
            let result = ended.map(|(_, result)| result).unwrap_or_else(|crash| {
                Some(
                    Answer::of_error(Error::protocol(format!("natron failed on this host: {crash}")))
                        .for_host(&host_run.host.id, 0.0),
                )
            });
            gate.note_end(result.as_ref().map(|result| result.error.is_some()));
            match result {
                // It is no success until the roll has ended.
                Some(result) if rolls_back && result.error.is_none() => held.push((host_run, result)),
                result => report(result.map_or(Progress::Unmatched, Progress::Finished)),
            }
        }
    }
    let is_stopped = gate.why_closed().is_some() && !plan.interrupt.is_raised();
    let conclude = |(host_run, result)| roll_back(&plan, host_run, result, is_stopped);
    let mut concluded = stream::iter(held).map(conclude).buffer_unordered(capacity::hosts_at_once());
    while let Some(result) = concluded.next().await {
        report(Progress::Finished(result));
    }
    let why = gate.why_closed().filter(|_| !plan.interrupt.is_raised()).unwrap_or("the run was interrupted");
    for host_run in waiting {
        let skipped = Error::new(ErrorKind::Skipped, format!("not contacted: {why}"));
        report(Progress::Finished(Answer::of_error(skipped).for_host(&host_run.host.id, 0.0)));
    }
}

async fn roll_back(plan: &Arc<JobPlan>, host_run: Arc<HostRun>, mut result: HostResult, is_due: bool) -> HostResult {
    if is_due {
        let jid = plan.job.jid.clone();
        let request = Request { arguments: undo::arguments(&jid, false), jid, function: undo::UNDO.into() };
        let undone = Box::pin(host_run.run_afresh(plan, request, Duration::MAX)).await;
        undo::note_rollback(&mut result, undone.flatten().map(|it| it.value));
    }
    result
}
