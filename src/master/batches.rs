//! Keeps a job running on only so many minions at once. Each batch is a job of its own.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::client::{Client, Submitted};
use super::following::{Following, without_return};
use super::order::{Job, Purpose};
use crate::base::job::HostResult;
use crate::base::{Error, ErrorKind, Result};
use crate::host::process::refuse_if_stopped;

pub const STOP_CHECK: Duration = Duration::from_millis(100);

pub struct Batches {
    pub size: usize,
    /// How long a place stays empty after a return.
    pub wait: Duration,
    /// No further minion is started once this many have failed.
    pub max_failures: Option<usize>,
}

pub enum Progress<'a> {
    Starting(&'a [String]),
    Started(&'a Submitted),
    Finished(HostResult),
}

impl Batches {
    pub fn run(
        &self,
        client: &Client,
        job: &Job,
        minions: Vec<String>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let mut waiting = VecDeque::from(minions);
        let mut free_from = VecDeque::from(vec![Instant::now(); self.size.min(waiting.len())]);
        let (mut following, mut running, mut failures) = (Following::new(client), HashSet::new(), 0);
        let mut run = || loop {
            refuse_if_stopped()?;
            let is_stopped = self.max_failures.is_some_and(|most| failures >= most.max(1));
            let free = if is_stopped { 0 } else { free_from.iter().filter(|time| **time <= Instant::now()).count() };
            let ids: Vec<_> = waiting.iter().take(free).cloned().collect();
            if !ids.is_empty() {
                report(Progress::Starting(&ids));
                let submitted = client.submit(job.narrowed(&ids), Purpose::Follow).inspect_err(|error| {
                    if error.kind == ErrorKind::ConnectionLost {
                        let error = error.clone().hint("`natron run jobs.list_jobs` shows whether it was");
                        for id in waiting.drain(..ids.len()) {
                            report(Progress::Finished(without_return(
                                id,
                                "The job may have been sent.",
                                error.clone(),
                            )));
                        }
                    }
                })?;
                if submitted.jid.is_none() {
                    let why = format!("no key is accepted any more for {}", ids.join(", "));
                    return Err(Error::new(ErrorKind::NoMatch, why));
                }
                running.extend(waiting.drain(..ids.len()));
                free_from.drain(..ids.len());
                report(Progress::Started(&submitted));
                following.add(submitted)?;
            }
            let next_start = free_from.front().filter(|_| !is_stopped && !waiting.is_empty());
            if following.is_idle() && next_start.is_none() {
                return Ok(());
            }
            let pause = next_start.map_or(STOP_CHECK, |time| time.saturating_duration_since(Instant::now()));
            // Every failure that has already come counts before more are started.
            for result in following.receive(pause.min(STOP_CHECK)) {
                let result = result?;
                failures += usize::from(result.error.is_some());
                // A syndic that could not pass the job on answers too, and has held no place.
                free_from.extend(running.remove(&result.id).then(|| Instant::now() + self.wait));
                report(Progress::Finished(result));
            }
        };
        let outcome = run();
        if refuse_if_stopped().is_err() {
            following.abandon().for_each(|result| report(Progress::Finished(result)));
        }
        for id in waiting {
            let error = Error::new(ErrorKind::Skipped, "not started: the run had failed before its turn");
            report(Progress::Finished(without_return(id, "The job was not sent.", error)));
        }
        outcome
    }
}
