//! Where an orchestration's steps run: on this master's minions, or on the hosts that the controller reaches.

use std::time::Duration;

use super::batches::{Batches, Progress, STOP_CHECK};
use super::client::{Client, has_returned};
use super::following::Following;
use super::order::{Job, Purpose};
use crate::base::config::{Settings, Use};
use crate::base::{ErrorKind, Map, Result};
use crate::engine::orchestrator::{Step, StepResults};
use crate::host::process::refuse_if_stopped;

pub trait Fleet: Send + Sync {
    /// It need not heed `subset`.
    fn run_on_all(&self, step: &Step) -> Result<StepResults>;

    /// The hosts are in the order of their ids.
    fn run(&self, step: &Step) -> Result<StepResults> {
        let mut step = step.clone();
        if let Some(size) = step.subset {
            let (function, arguments, options) = ("test.ping".into(), Vec::new(), Map::new());
            let roll = self.run_on_all(&Step { function, arguments, options, batch: None, ..step.clone() })?;
            let mut up: Vec<_> = roll.hosts.iter().filter(|it| has_returned(it)).map(|it| &it.id).collect();
            if up.is_empty() {
                return Ok(roll);
            }
            up.sort_by_cached_key(|_| getrandom::u64().unwrap_or_default());
            (step.target, step.target_type) = (up.into_iter().take(size).collect(), "list".into());
        }
        let mut results = self.run_on_all(&step)?;
        results.hosts.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(results)
    }
}

pub struct Minions<'a>(pub &'a Settings);

impl Fleet for Minions<'_> {
    fn run_on_all(&self, step: &Step) -> Result<StepResults> {
        self.0.admit(&[Use::Publish])?;
        let mut client = Client::new(self.0)?;
        client.timeout = step.timeout.unwrap_or(client.timeout);
        let job = Job::of_step(step);
        let Some(batch) = step.batch else { return all_at_once(&client, job) };
        let (up, hosts) = client.roll_call(&job)?;
        let mut results = StepResults { jid: None, hosts };
        let batches = Batches {
            size: batch.of(up.len()),
            wait: Duration::ZERO,
            max_failures: step.stops_at_failure.then_some(1),
        };
        let outcome = batches.run(&client, &job, up, &mut |progress| match progress {
            Progress::Starting(_) => {}
            Progress::Started(submitted) => results.jid = results.jid.take().or(submitted.jid.clone()),
            Progress::Finished(result) => results.hosts.push(result),
        });
        outcome
            .or_else(|error| if error.kind == ErrorKind::Interrupted { Ok(()) } else { Err(error) })
            .map(|()| results)
    }
}

fn all_at_once(client: &Client, job: Job) -> Result<StepResults> {
    let submitted = client.submit(job, Purpose::Follow)?;
    let mut results = StepResults { jid: submitted.jid.clone(), hosts: Vec::new() };
    let mut following = Following::new(client);
    following.add(submitted)?;
    while !following.is_idle() && refuse_if_stopped().is_ok() {
        results.hosts.extend(following.receive(STOP_CHECK).into_iter().collect::<Result<Vec<_>>>()?);
    }
    results.hosts.extend(following.abandon());
    Ok(results)
}
