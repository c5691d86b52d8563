//! Keeps a job running on only so many minions at once. Each batch is a job of its own.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::follow;
use super::tally::Tally;
use crate::base::job::HostResult;
use crate::base::{Error, ErrorKind, Result};
use crate::master::client::Client;
use crate::master::order::{Job, Purpose};

pub struct Batches {
    pub size: usize,
    /// How long a place stays empty after a return.
    pub wait: Duration,
    pub stops_at_failure: bool,
}

impl Batches {
    pub fn run(&self, client: &Client, job: &Job, minions: Vec<String>, tally: &mut Tally) -> Result<()> {
        let mut waiting = VecDeque::from(minions);
        let mut free_from = VecDeque::from(vec![Instant::now(); self.size.min(waiting.len())]);
        let (sender, results) = mpsc::channel();
        let (mut running, mut has_failed) = (0, false);
        let mut run = || loop {
            let is_stopped = has_failed && self.stops_at_failure;
            let free = if is_stopped { 0 } else { free_from.iter().filter(|time| **time <= Instant::now()).count() };
            let ids: Vec<_> = waiting.iter().take(free).cloned().collect();
            if !ids.is_empty() {
                tally.say(&format!("\nExecuting run on {}\n", ids.iter().collect::<crate::base::Value>()));
                let submitted = client.submit(job.narrowed(&ids), Purpose::Follow).inspect_err(|error| {
                    if error.kind == ErrorKind::ConnectionLost {
                        let error = error.clone().hint("`natron run jobs.list_jobs` shows whether it was");
                        for id in waiting.drain(..ids.len()) {
                            tally.add(without_return(id, "The job may have been sent.", error.clone()));
                        }
                    }
                })?;
                if submitted.jid.is_none() {
                    return Err(Error::new(
                        ErrorKind::NoMatch,
                        format!("no key is accepted any more for {}", ids.join(", ")),
                    ));
                }
                waiting.drain(..ids.len());
                free_from.drain(..ids.len());
                running += submitted.minions.len() + submitted.missing.len();
                tally.announce(&submitted);
                follow(submitted, sender.clone())?;
            }
            let next_start = free_from.front().filter(|_| !is_stopped && !waiting.is_empty());
            if running == 0 && next_start.is_none() {
                return Ok(());
            }
            let first = results
                .recv_timeout(next_start.map_or(Duration::MAX, |time| time.saturating_duration_since(Instant::now())));
            // Every failure that has already come counts before more are started.
            for result in first.into_iter().chain(results.try_iter()) {
                let result = result?;
                has_failed |= result.error.is_some();
                running -= 1;
                free_from.push_back(Instant::now() + self.wait);
                tally.add(result);
            }
        };
        let outcome = run();
        for id in waiting {
            let error = Error::new(ErrorKind::Skipped, "not started: the run had failed before its turn");
            tally.add(without_return(id, "The job was not sent.", error));
        }
        outcome
    }
}

fn without_return(id: String, text: &str, error: Error) -> HostResult {
    HostResult { id, value: text.into(), retcode: None, error: Some(error), seconds: 0.0, masked: None }
}
