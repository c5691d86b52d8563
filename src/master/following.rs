//! Waits for the returns of jobs, and ends those that pass the client's deadline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::client::{Client, Submitted};
use super::order::{Job, Purpose};
use crate::base::job::{Argument, HostResult};
use crate::base::{Context, Error, ErrorKind, Result};

/// How long a minion has to say what it had done, once its job is told to end.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// A job's id, and its next result. `None` after the last.
type Heard = (String, Option<Result<HostResult>>);

pub struct Following<'c> {
    client: &'c Client,
    jobs: BTreeMap<String, Followed>,
    sender: Sender<Heard>,
    heard: Receiver<Heard>,
}

struct Followed {
    waiting: BTreeSet<String>,
    /// From syndics.
    more: Receiver<Vec<String>>,
    due: Option<Instant>,
    is_overdue: bool,
}

impl<'c> Following<'c> {
    pub fn new(client: &'c Client) -> Self {
        let (sender, heard) = mpsc::channel();
        Self { client, jobs: BTreeMap::new(), sender, heard }
    }

    /// Reads on a thread of its own: the master does not wait for a reader that is held up by its output.
    pub fn add(&mut self, mut submitted: Submitted) -> Result<()> {
        let (on_expected, more) = mpsc::channel();
        submitted.on_expected = Some(on_expected);
        let (jid, sender) = (submitted.jid.clone().unwrap_or_default(), self.sender.clone());
        let waiting = submitted.minions.iter().chain(&submitted.missing).cloned().collect();
        let due = self.client.deadline.and_then(|limit| Instant::now().checked_add(limit));
        self.jobs.insert(jid.clone(), Followed { waiting, more, due, is_overdue: false });
        let reading =
            move || submitted.map(Some).chain([None]).try_for_each(|it| sender.send((jid.clone(), it)).map_err(drop));
        std::thread::Builder::new().spawn(reading).map(drop).context(|| "cannot start a thread")
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    /// All that has come, after waiting at most `pause` for the first.
    pub fn receive(&mut self, pause: Duration) -> Vec<Result<HostResult>> {
        let (mut results, limit) = (Vec::new(), self.client.deadline.unwrap_or_default());
        let overdue = |what| Error::new(ErrorKind::Deadline, format!("the deadline of {limit:?} passed; {what}"));
        for (jid, result) in self.heard.recv_timeout(pause).into_iter().chain(self.heard.try_iter()) {
            let (Some(job), Some(mut result)) = (self.jobs.get_mut(&jid), result) else {
                self.jobs.remove(&jid);
                continue;
            };
            if let Ok(HostResult { id, error, retcode, .. }) = &mut result {
                job.waiting.extend(job.more.try_iter().flatten());
                job.waiting.remove(id);
                if job.is_overdue && error.is_some() && retcode.is_some() {
                    *error = Some(overdue("the job was told to end"));
                }
            }
            results.push(result);
        }
        self.jobs.values_mut().for_each(|job| job.waiting.extend(job.more.try_iter().flatten()));
        let is_due = |job: &Followed| job.due.is_some_and(|due| due <= Instant::now());
        for (_, job) in self.jobs.extract_if(.., |_, job| job.is_overdue && is_due(job)) {
            let given_up = |id| Ok(without_return(id, NOT_FOLLOWED, overdue("the work may still be running")));
            results.extend(job.waiting.into_iter().map(given_up));
        }
        for (jid, job) in self.jobs.iter_mut().filter(|(_, job)| is_due(job)) {
            (job.due, job.is_overdue) = (Some(Instant::now() + STOP_GRACE), true);
            let ending = Job::default().narrowed(&Vec::from_iter(job.waiting.clone()));
            let told = self
                .client
                .submit(ending.calling("saltutil.term_job", vec![Argument::positional(jid)]), Purpose::Start);
            told.map(drop).unwrap_or_else(|error| log::warn!("Job {jid} could not be told to end: {error}"));
        }
        results
    }

    /// A result for each minion that has not returned.
    pub fn abandon(self) -> impl Iterator<Item = HostResult> {
        let error = Error::new(ErrorKind::Interrupted, "interrupted; the job goes on there");
        self.jobs
            .into_values()
            .flat_map(|job| job.waiting)
            .map(move |id| without_return(id, NOT_FOLLOWED, error.clone()))
    }
}

const NOT_FOLLOWED: &str = "The job is no longer followed.";

pub fn without_return(id: String, text: &str, error: Error) -> HostResult {
    HostResult { id, value: text.into(), retcode: None, error: Some(error), seconds: 0.0, masked: None }
}
