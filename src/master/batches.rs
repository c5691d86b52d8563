//! Keeps a job running on only so many minions at once. Each batch is a job of its own.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use super::client::{Client, Submitted};
use super::order::{Job, Purpose};
use crate::base::job::HostResult;
use crate::base::{Context, Error, ErrorKind, Result};
use crate::host::process::refuse_if_stopped;

pub const STOP_CHECK: Duration = Duration::from_millis(100);

pub struct Batches {
    pub size: usize,
    /// How long a place stays empty after a return.
    pub wait: Duration,
    pub stops_at_failure: bool,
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
        let (sender, results) = mpsc::channel();
        let (mut running, mut has_failed) = (BTreeSet::new(), false);
        let mut run = || loop {
            refuse_if_stopped()?;
            let is_stopped = has_failed && self.stops_at_failure;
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
                follow(submitted, sender.clone())?;
            }
            let next_start = free_from.front().filter(|_| !is_stopped && !waiting.is_empty());
            if running.is_empty() && next_start.is_none() {
                return Ok(());
            }
            let pause = next_start.map_or(STOP_CHECK, |time| time.saturating_duration_since(Instant::now()));
            // Every failure that has already come counts before more are started.
            for result in results.recv_timeout(pause.min(STOP_CHECK)).into_iter().chain(results.try_iter()) {
                let result = result?;
                has_failed |= result.error.is_some();
                running.remove(&result.id);
                free_from.push_back(Instant::now() + self.wait);
                report(Progress::Finished(result));
            }
        };
        let outcome = run();
        if refuse_if_stopped().is_err() {
            running.into_iter().for_each(|id| report(Progress::Finished(left_running(id))));
        }
        for id in waiting {
            let error = Error::new(ErrorKind::Skipped, "not started: the run had failed before its turn");
            report(Progress::Finished(without_return(id, "The job was not sent.", error)));
        }
        outcome
    }
}

/// Reads on a thread of its own: the master does not wait for a reader that is held up by its output.
pub fn follow(mut submitted: Submitted, results: Sender<Result<HostResult>>) -> Result<()> {
    let reading = move || submitted.try_for_each(|result| results.send(result).map_err(drop));
    std::thread::Builder::new().spawn(reading).map(drop).context(|| "cannot start a thread")
}

pub fn left_running(id: String) -> HostResult {
    let error = Error::new(ErrorKind::Interrupted, "interrupted; the job goes on there");
    without_return(id, "The job is no longer followed.", error)
}

pub fn without_return(id: String, text: &str, error: Error) -> HostResult {
    HostResult { id, value: text.into(), retcode: None, error: Some(error), seconds: 0.0, masked: None }
}
